// Counts what one session sends to the router, and how fast. Not thread-safe.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>

#include "base/timers.hpp"
#include "policy/backlog_report.hpp"

namespace spillway::policy {

class InputMeter {
 public:
  explicit InputMeter(Instant now) : older_{0, now}, newer_{0, now} {}

  // Reads the clock only for a few of the messages.
  void count(std::size_t bytes, const Timers& timers) {
    bytes_ += bytes;
    if (++messages_ % kMessagesPerSample == 0) [[unlikely]] {
      sample(timers.now());
    }
  }

  // The rate is the average since a sample that is usually one to two windows old.
  Received report(Instant now) {
    sample(now);
    const std::chrono::duration<double> time = std::max<Duration>(now - older_.time, kShortestTime);
    const double rate = static_cast<double>(messages_ - older_.messages) / time.count();
    return {messages_, bytes_, static_cast<std::uint64_t>(std::llround(rate))};
  }

 private:
  static constexpr std::uint64_t kMessagesPerSample = 64;
  static constexpr std::chrono::seconds kWindow{2};
  // So that the few messages of a login are no flood.
  static constexpr std::chrono::seconds kShortestTime{1};

  struct Sample {
    std::uint64_t messages;
    Instant time;
  };

  void sample(Instant now) {
    if (now - newer_.time >= kWindow) older_ = std::exchange(newer_, {messages_, now});
  }

  std::uint64_t messages_ = 0;
  std::uint64_t bytes_ = 0;
  Sample older_;
  Sample newer_;
};

}  // namespace spillway::policy
