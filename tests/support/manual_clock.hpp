// A clock that only the test advances, with the timers that run on it.
#pragma once

#include <algorithm>

#include "base/timers.hpp"

namespace spillway::test {

class ManualClock : public Clock {
 public:
  Instant now() const override { return now_; }

  // Runs each timer that falls due on the way, at its own time.
  void advance(Duration step) {
    const Instant target = now_ + step;
    while (timers.next_deadline() <= target) {
      now_ = std::max(now_, timers.next_deadline());
      timers.run_due();
    }
    now_ = target;
  }

  Timers timers{*this};

 private:
  Instant now_{std::chrono::hours(1)};
};

}  // namespace spillway::test
