#include "cli/process_log.hpp"

#include <spdlog/pattern_formatter.h>
#include <spdlog/sinks/base_sink.h>
#include <unistd.h>

#include <chrono>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <spillway/value.hpp>
#include <utility>

#include "base/log.hpp"
#include "cli/output.hpp"

namespace spillway::cli {
namespace {

constexpr std::size_t kMaxUnwrittenLogBytes = std::size_t{4} << 20;
constexpr std::chrono::seconds kLogFlushTimeout{2};

constexpr const char* kTextLogPattern = "%Y-%m-%dT%H:%M:%S.%e%z %l %v";
constexpr const char* kJsonLogPattern =
    R"({"time":"%Y-%m-%dT%H:%M:%S.%e%z","level":"%l","message":%j})";

// Formats the message as a JSON string, even if it is not valid UTF-8.
class JsonMessage final : public spdlog::custom_flag_formatter {
 public:
  void format(const spdlog::details::log_msg& message, const std::tm& /*time*/,
              spdlog::memory_buf_t& line) override {
    const Value text = std::string(message.payload.data(), message.payload.size());
    const std::string json =
        text.dump(-1, ' ', /*ensure_ascii=*/true, Value::error_handler_t::replace);
    line.append(json.data(), json.data() + json.size());
  }
  std::unique_ptr<custom_flag_formatter> clone() const override {
    return std::make_unique<JsonMessage>();
  }
};

}  // namespace

class ProcessLog::Queue final : public spdlog::sinks::base_sink<std::mutex> {
 public:
  void write_until_closed() {
    std::unique_lock lock(mutex_);
    while (true) {
      changed_.wait(lock, [this] { return closed_ || !lines_.empty() || dropped_ > 0; });
      if (lines_.empty()) note_dropped();
      if (lines_.empty()) return;
      const std::string line = std::move(lines_.front());
      lines_.pop_front();
      lock.unlock();
      write_all(STDERR_FILENO, line);  // there is nowhere to report a failure
      lock.lock();
      unwritten_ -= line.size();
      if (closed_) changed_.notify_all();
    }
  }

  // Returns false if the writer is stuck.
  bool close() {
    std::unique_lock lock(mutex_);
    closed_ = true;
    note_dropped();
    changed_.notify_all();
    while (const std::size_t before = unwritten_) {
      const auto has_moved = [&] { return unwritten_ != before; };
      if (!changed_.wait_for(lock, kLogFlushTimeout, has_moved)) return false;
    }
    return true;
  }

 private:
  void sink_it_(const spdlog::details::log_msg& message) override {
    if (unwritten_ >= kMaxUnwrittenLogBytes) {
      ++dropped_;
      return;
    }
    note_dropped();
    add(message);
    changed_.notify_all();
  }
  void flush_() override {}

  void note_dropped() {
    if (dropped_ == 0) return;
    const std::string note = fmt::format("{} log lines were dropped: standard error was not read",
                                         std::exchange(dropped_, 0));
    add({"", spdlog::level::warn, note});
  }

  void add(const spdlog::details::log_msg& message) {
    spdlog::memory_buf_t line;
    formatter_->format(message, line);
    unwritten_ += lines_.emplace_back(line.data(), line.size()).size();
  }

  std::condition_variable changed_;
  std::deque<std::string> lines_;
  std::size_t unwritten_ = 0;  // bytes, including the line being written
  std::uint64_t dropped_ = 0;
  bool closed_ = false;
};

ProcessLog::ProcessLog(const LogSettings& settings) : queue_(std::make_shared<Queue>()) {
  auto formatter = std::make_unique<spdlog::pattern_formatter>();
  formatter->add_flag<JsonMessage>('j').set_pattern(settings.json ? kJsonLogPattern
                                                                  : kTextLogPattern);
  queue_->set_formatter(std::move(formatter));
  spdlog::set_default_logger(std::make_shared<spdlog::logger>("spillway", queue_));
  spdlog::set_level(spdlog::level::from_str(settings.level));
  writer_ = std::thread([queue = queue_] { queue->write_until_closed(); });
}

ProcessLog::~ProcessLog() {
  if (queue_->close()) {
    writer_.join();
  } else {
    writer_.detach();
  }
}

}  // namespace spillway::cli
