#include "resume/send_window.hpp"

#include "policy/checkpoint.hpp"
#include "wamp/messages/random_id.hpp"

namespace spillway::resume {

SendWindow::SendWindow(Context& context, realm::Session& session)
    : sender_(context.realm.message_sender()),
      session_(session),
      memory_(context.memory),
      unconfirmed_(context.memory),
      confirmed_(wamp::random_id_number()),
      timers_(context.timers()),
      last_checkpoint_(timers_.now() - kCheckpointInterval),
      timer_(timers_, [this] { send_checkpoint(); }) {
  memory_.add_window();
}

void SendWindow::confirm(std::uint64_t number, LastConfirmed& last) {
  if (number <= confirmed_ || number - confirmed_ > unconfirmed_.size()) return;
  const std::size_t count = number - std::exchange(confirmed_, number);
  const auto& frames = unconfirmed_.frames();
  // Only the newest event, and the notices after it, can be the last that a client has handled.
  std::size_t newest_event = count - 1;
  while (newest_event > 0 && !frames[newest_event]->is_event()) --newest_event;
  last.note(*frames[newest_event]);
  last.note(*frames[count - 1]);
  unconfirmed_.erase_front(count);
}

void SendWindow::send_checkpoint() {
  timer_.cancel();
  unchecked_bytes_ = 0;
  last_checkpoint_ = timers_.now();
  sender_.deliver(session_, policy::make_checkpoint(confirmed_ + unconfirmed_.size()));
}

}  // namespace spillway::resume
