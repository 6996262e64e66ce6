#include "transports/liveness.hpp"

namespace spillway::transports {

Liveness::Liveness(Timers& timers, Settings settings, Peer& peer)
    : timers_(timers), peer_(peer), settings_(settings), timer_(timers, [this] { on_timer(); }) {}

void Liveness::start() {
  if (settings_.interval == Duration::zero()) return;
  pinged_ = false;
  silent_since_ = timers_.now();
  timer_.start_at(silent_since_ + settings_.interval);
}

void Liveness::stop() {
  pinged_ = false;
  timer_.cancel();
}

// The timer is left to ring early, so that a busy connection does not move it on every read.
void Liveness::reprieve() {
  if (pinged_) {
    start();
  } else if (timer_.running()) {
    silent_since_ = timers_.now();
  }
}

void Liveness::on_timer() {
  if (const Instant due = silent_since_ + settings_.interval; timers_.now() < due) {
    timer_.start_at(due);
  } else if (peer_.is_behind()) {
    start();
  } else if (pinged_) {
    stop();
    peer_.on_dead();
  } else {
    pinged_ = true;
    timer_.start(settings_.timeout);
    peer_.send_ping();
  }
}

}  // namespace spillway::transports
