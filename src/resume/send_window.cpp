#include "resume/send_window.hpp"

#include "policy/checkpoint.hpp"
#include "wamp/messages/random_id.hpp"

namespace spillway::resume {

SendWindow::SendWindow(Context& context, realm::Session& session)
    : session_(session),
      memory_(context.memory),
      unconfirmed_(context.memory),
      sender_(context.realm.message_sender()),
      confirmed_(wamp::random_id_number()),
      timers_(context.timers()),
      last_checkpoint_(timers_.now() - kCheckpointInterval),
      timer_(timers_, [this] { on_timer(); }) {
  memory_.add_window();
}

void SendWindow::request_flush() {
  if (session_.congested) sender_.throttle_source(session_);
  if (!session_.peer.request_events()) flush();
}

void SendWindow::flush() {
  if (unflushed_ == 0) return;
  session_.send_target->send_all(unconfirmed_.frames().last(std::exchange(unflushed_, 0)));
  if (unconfirmed_.bytes() - checked_bytes_ >= kCheckpointBytes || is_full()) {
    is_quiet_ = false;
    send_checkpoint();
  }
  if (!timer_.running()) timer_.start_at(last_checkpoint_ + kCheckpointInterval);
}

void SendWindow::on_timer() {
  flush();
  if (unconfirmed_.bytes() > checked_bytes_) send_checkpoint();
  is_quiet_ = true;
  if (unconfirmed_.empty()) unconfirmed_.shrink();
}

void SendWindow::confirm(std::uint64_t number, LastConfirmed& last) {
  if (number <= confirmed_ || number - confirmed_ > unconfirmed_.size() - unflushed_) return;
  const std::size_t count = number - std::exchange(confirmed_, number);
  const auto frames = unconfirmed_.frames();
  // Only the newest event, and the notices after it, can be the last that a client has handled.
  std::size_t newest_event = count - 1;
  while (newest_event > 0 && !frames[newest_event]->is_event()) --newest_event;
  last.note(*frames[newest_event]);
  last.note(*frames[count - 1]);
  const std::uint64_t bytes_before = unconfirmed_.bytes();
  unconfirmed_.erase_front(count);
  checked_bytes_ -= std::min(checked_bytes_, bytes_before - unconfirmed_.bytes());
  if (is_quiet_) unconfirmed_.shrink();
}

void SendWindow::send_checkpoint() {
  timer_.cancel();
  checked_bytes_ = unconfirmed_.bytes();
  last_checkpoint_ = timers_.now();
  session_.send_target->send(policy::make_checkpoint(confirmed_ + unconfirmed_.size()));
}

}  // namespace spillway::resume
