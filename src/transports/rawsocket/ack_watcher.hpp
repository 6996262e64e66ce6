// Answers the checkpoints of a raw socket that must not be pinged. The acknowledgement of the
// client's kernel stands in for the PONG. Owned by its timers' thread.
#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <string>

#include "base/timers.hpp"

namespace spillway::transports {

class AckWatcher {
 public:
  // `unacknowledged` returns at least the bytes written that the peer has not acknowledged.
  AckWatcher(Timers& timers, std::function<std::size_t()> unacknowledged,
             std::function<void(std::string_view)> on_checkpoint)
      : unacknowledged_(std::move(unacknowledged)),
        on_checkpoint_(std::move(on_checkpoint)),
        timer_(timers, [this] { poll(); }) {}

  // It may leave out headers and TLS, which only delays an answer.
  void count_written(std::size_t bytes) { written_ += bytes; }

  void add(std::string_view checkpoint) {
    waiting_.push_back({written_, std::string(checkpoint)});
    if (timer_.running() && interval_ == kMinInterval) return;
    interval_ = kMinInterval;
    timer_.start(interval_);
  }

 private:
  // The kernel does not signal an acknowledgement, so it is asked, less and less often.
  static constexpr Duration kMinInterval = std::chrono::milliseconds(1);
  static constexpr Duration kMaxInterval = std::chrono::seconds(1);

  struct Checkpoint {
    std::uint64_t written;
    std::string bytes;
  };

  void poll() {
    const std::size_t tail = unacknowledged_();
    std::optional<std::string> latest;
    for (; !waiting_.empty() && tail <= written_ - waiting_.front().written; waiting_.pop_front()) {
      latest = std::move(waiting_.front().bytes);
    }
    interval_ = latest ? kMinInterval : std::min(2 * interval_, kMaxInterval);
    if (!waiting_.empty()) timer_.start(interval_);
    if (latest) on_checkpoint_(*latest);
  }

  std::function<std::size_t()> unacknowledged_;
  std::function<void(std::string_view)> on_checkpoint_;
  std::deque<Checkpoint> waiting_;
  std::uint64_t written_ = 0;
  Duration interval_ = kMinInterval;
  Timer timer_;
};

}  // namespace spillway::transports
