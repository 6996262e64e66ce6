// A rate-limited log for warnings that clients can trigger at will. Not thread-safe.
#pragma once

#include <chrono>
#include <string>
#include <string_view>
#include <utility>

#include "base/log.hpp"
#include "base/timers.hpp"

namespace spillway {

class ThrottledLog {
 public:
  static constexpr std::chrono::seconds kPeriod{10};

  ThrottledLog(Timers& timers, std::size_t lines_per_period)
      : lines_per_period_(lines_per_period), period_(timers, [this] { end_period(); }) {}

  void warn(std::string_view line) {
    if (!period_.running()) period_.start(kPeriod);
    if (++lines_ <= lines_per_period_) {
      spdlog::warn("{}", line);
    } else {
      last_suppressed_ = line;
    }
  }

 private:
  void end_period() {
    if (const std::size_t lines = std::exchange(lines_, 0); lines > lines_per_period_) {
      spdlog::warn("{} more like this in {} s: {}", lines - lines_per_period_, kPeriod.count(),
                   last_suppressed_);
    }
  }

  std::size_t lines_per_period_;
  std::size_t lines_ = 0;
  std::string last_suppressed_;
  Timer period_;
};

}  // namespace spillway
