#include "transports/keep_alive.hpp"

namespace spillway::transports {

KeepAlive::KeepAlive(Timers& timers, Settings settings, Observer& observer)
    : timers_(timers),
      observer_(observer),
      settings_(settings),
      timer_(timers, [this] { on_timer(); }) {}

void KeepAlive::start() {
  if (settings_.interval == Duration::zero()) return;
  pinged_ = false;
  silent_since_ = timers_.now();
  timer_.start_at(silent_since_ + settings_.interval);
}

void KeepAlive::stop() {
  pinged_ = false;
  timer_.cancel();
}

// The timer may fire early, so that a busy connection need not restart it on every read.
void KeepAlive::on_activity() {
  if (pinged_) {
    start();
  } else if (timer_.running()) {
    silent_since_ = timers_.now();
  }
}

void KeepAlive::on_timer() {
  if (const Instant due = silent_since_ + settings_.interval; timers_.now() < due) {
    timer_.start_at(due);
  } else if (observer_.has_queued_data()) {
    start();
  } else if (pinged_) {
    stop();
    observer_.on_dead();
  } else {
    pinged_ = true;
    timer_.start(settings_.timeout);
    observer_.send_ping();
  }
}

}  // namespace spillway::transports
