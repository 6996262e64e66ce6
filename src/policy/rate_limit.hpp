// How fast a session may send, and the accounting for it. Not thread-safe.
#pragma once

#include <algorithm>
#include <cstdint>

#include "base/timers.hpp"

namespace spillway::policy {

struct RateLimit {
  std::uint64_t messages = 0;             // a second; zero for no limit
  std::uint64_t bytes = 0;                // likewise
  std::chrono::milliseconds burst{2000};  // how much unused allowance is kept

  bool is_set() const { return messages > 0 || bytes > 0; }
};

// Two token buckets, each kept as the time at which its debt is paid. Both start full.
class RateLimiter {
 public:
  // A debt from an earlier limit stays.
  void set_limit(const RateLimit& limit) { limit_ = limit; }

  // Counts one message, and returns the time from which the next may be read.
  Instant charge(std::size_t bytes, Instant now) {
    return std::max(charge(messages_paid_, 1, limit_.messages, now),
                    charge(bytes_paid_, bytes, limit_.bytes, now));
  }

 private:
  Instant charge(Instant& paid, std::uint64_t amount, std::uint64_t per_second, Instant now) const {
    if (per_second == 0) return now;
    const std::chrono::duration<double> cost(static_cast<double>(amount) /
                                             static_cast<double>(per_second));
    return paid = std::max(paid, now - limit_.burst) + std::chrono::round<Duration>(cost);
  }

  RateLimit limit_;
  Instant messages_paid_ = Instant::min();
  Instant bytes_paid_ = Instant::min();
};

}  // namespace spillway::policy
