#include "policy/timers.hpp"

namespace spillway {

void Timer::start(Duration delay) { start_at(timers_.now() + delay); }

void Timer::start_at(Instant deadline) {
  cancel();
  const bool sooner = deadline < timers_.next_deadline();
  deadline_ = deadline;
  timers_.running_.insert(*this);
  if (sooner && timers_.on_sooner_) timers_.on_sooner_();
}

Instant Timers::next_deadline() const {
  return running_.empty() ? Instant::max() : running_.begin()->deadline_;
}

void Timers::run_due() {
  for (const Instant now = clock_.now(); next_deadline() <= now;) {
    Timer& timer = *running_.begin();
    timer.cancel();
    // A copy, because the action may destroy its timer.
    const std::function<void()> action = timer.action_;
    action();
  }
}

}  // namespace spillway
