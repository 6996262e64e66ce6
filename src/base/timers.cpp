#include "base/timers.hpp"

namespace spillway {

void Timer::start(Duration delay) { start_at(timers_.now() + delay); }

void Timer::start_at(Instant deadline) {
  timers_.thread_checker_.check();
  cancel();
  const bool earlier = deadline < timers_.next_deadline();
  deadline_ = deadline;
  timers_.running_.insert(*this);
  if (earlier && timers_.on_earlier_deadline_) timers_.on_earlier_deadline_();
}

Instant Timers::next_deadline() const {
  return running_.empty() ? Instant::max() : running_.begin()->deadline_;
}

void Timers::run_due() {
  thread_checker_.check();
  for (const Instant now = clock_.now(); next_deadline() <= now;) {
    Timer& timer = *running_.begin();
    timer.cancel();
    // A copy, because the action may destroy its timer.
    const std::function<void()> action = timer.action_;
    action();
  }
}

}  // namespace spillway
