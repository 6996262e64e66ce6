#include "cli/line_reader.hpp"

#include <array>
#include <cerrno>
#include <utility>

#include "base/descriptor.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "cli/output.hpp"
#include "config/text_file.hpp"
#include "config/units.hpp"

namespace spillway::cli {
namespace {

constexpr std::size_t kMaxLineLength = std::size_t{64} << 20;
constexpr std::chrono::milliseconds kIdleAfter{100};
constexpr std::string_view kWhiteSpace = " \t\r";

// JSON begins with an ASCII character, so without a byte-order mark one of its two bytes is zero.
bool is_utf16(std::string_view line) {
  return line.starts_with("\xff\xfe") || line.starts_with("\xfe\xff") ||
         (line.size() >= 2 && (line[0] == '\0') != (line[1] == '\0'));
}

}  // namespace

CommandExit not_json(std::string_view text) {
  return bad_input((is_utf8(text) ? "not JSON: " : "not JSON, as it is not UTF-8: ") + quote(text));
}

bool is_event_metadata(std::string_view key) {
  return key == "publication" || key == "details" || key == "stream" || key == "sequence" ||
         key == "time_ms";
}

LineReader::LineReader(const StopSignal& stop, Options options)
    : stop_(stop), options_(std::move(options)) {
  if (::isatty(options_.input) != 0) print_notice("reading JSON lines; Ctrl-D ends them");
}

std::optional<std::string_view> LineReader::next() {
  while (const auto raw = next_raw()) {
    if (is_utf16(*raw)) {
      throw bad_input("the input is UTF-16; convert it with `iconv -f UTF-16 -t UTF-8`");
    }
    // Concatenated files have a byte-order mark at the start of each.
    const std::string_view line = config::without_byte_order_mark(*raw);
    const std::size_t first = line.find_first_not_of(kWhiteSpace);
    if (first == std::string_view::npos) continue;
    is_empty_ = false;
    return line.substr(first, line.find_last_not_of(kWhiteSpace) + 1 - first);
  }
  return std::nullopt;
}

std::optional<std::string_view> LineReader::next_raw() {
  ++number_;
  std::size_t end = buffer_.find('\n', start_);
  while (end == std::string::npos && !ended_ && buffer_.size() - start_ <= kMaxLineLength) {
    buffer_.erase(0, std::exchange(start_, 0));
    const std::size_t searched = buffer_.size();
    read_more();
    end = buffer_.find('\n', searched);
  }
  if (start_ >= buffer_.size()) return std::nullopt;
  const std::string_view line = std::string_view(buffer_).substr(start_, end - start_);
  if (line.size() > kMaxLineLength) {
    throw bad_input("longer than " + config::format_size(kMaxLineLength));
  }
  start_ += line.size() + 1;
  return line;
}

void LineReader::read_more() {
  StopSignal::WaitOptions wait{options_.input, options_.ends_with_output};
  if (options_.on_idle) wait.timeout = kIdleAfter;
  while (!stop_.wait(wait)) {
    if (std::exchange(wait.timeout, std::nullopt)) options_.on_idle();
  }
  std::array<char, 65536> block;
  const ssize_t size = ::read(options_.input, block.data(), block.size());
  if (size >= 0) {
    buffer_.append(block.data(), static_cast<std::size_t>(size));
    ended_ = size == 0;
  } else if (errno != EINTR && errno != EAGAIN) {
    throw bad_input("cannot read: " + errno_text());
  }
}

void LineReader::report_gap(std::string_view line) {
  print_notice(fmt::format("line {}: the input has lost events: {}", number_, line));
  has_gap_ = true;
}

Status LineReader::finish() const {
  if (is_empty_) print_notice("the input was empty, so nothing was sent");
  return has_gap_ ? Status::events_lost : Status::success;
}

}  // namespace spillway::cli
