// Classifies a backlog as a slow client or a burst, by how much of the last second the sink was
// blocked.
#pragma once

#include <algorithm>
#include <deque>

#include "base/timers.hpp"
#include "policy/backlog_report.hpp"

namespace spillway::policy {

class StallClassifier {
 public:
  explicit StallClassifier(Instant backlog_began) : began_(backlog_began) {}

  void set_blocked(bool blocked, Instant now) {
    if (blocked == is_blocked()) return;
    if (blocked) return intervals_.push_back({now, Instant::max()});
    intervals_.back().until = now;
    while (intervals_.front().until < now - kWindow) intervals_.pop_front();
  }

  BacklogCause cause(Instant now) const {
    const Instant from = std::max(began_, now - kWindow);
    if (from == now) return is_blocked() ? BacklogCause::transport : BacklogCause::burst;
    Duration blocked{};
    for (const BlockedInterval& interval : intervals_) {
      blocked += std::clamp(interval.until, from, now) - std::clamp(interval.since, from, now);
    }
    return 2 * blocked > now - from ? BacklogCause::transport : BacklogCause::burst;
  }

 private:
  static constexpr Duration kWindow = std::chrono::seconds(1);

  struct BlockedInterval {
    Instant since;
    Instant until;
  };

  bool is_blocked() const {
    return !intervals_.empty() && intervals_.back().until == Instant::max();
  }

  Instant began_;
  std::deque<BlockedInterval> intervals_;
};

}  // namespace spillway::policy
