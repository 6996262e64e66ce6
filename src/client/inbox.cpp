#include "client/inbox.hpp"

#include <algorithm>

#include "client/replies.hpp"

namespace spillway::client {

void Inbox::fill(Instant deadline) {
  if (complete_) return;
  complete_ = !channel_.receive(batch_, deadline);
  for (FrameRef& frame : batch_) frames_.push_back(std::move(frame));
}

Inbox::Entry Inbox::pop() {
  Entry entry{std::move(frames_.front()), first_position_++};
  frames_.pop_front();
  if (!replies_in_order_.empty() && replies_in_order_.front().first == entry.position) {
    reply_positions_.erase(replies_in_order_.front().second);
    replies_in_order_.pop_front();
  }
  return entry;
}

std::optional<Inbox::Reply> Inbox::take_reply(RequestId request) {
  look_ahead();
  const auto found = reply_positions_.extract(request);
  if (!found) return std::nullopt;
  const std::uint64_t position = found.mapped();
  const FrameRef frame = std::move(frames_[position - first_position_]);
  return Reply{outcome_of(*scout_.decode(channel_.serializer(), frame->bytes())), position};
}

void Inbox::look_ahead() {
  scouted_to_ = std::max(scouted_to_, first_position_);
  for (; scouted_to_ < first_position_ + frames_.size(); ++scouted_to_) {
    const FrameRef& frame = frames_[scouted_to_ - first_position_];
    const auto message = scout_.decode(channel_.serializer(), frame->bytes());
    if (!message || end_announced_by(*message)) {
      complete_ = true;
    } else if (const auto request = request_answered_by(*message)) {
      reply_positions_.emplace(*request, scouted_to_);
      replies_in_order_.emplace_back(scouted_to_, *request);
    }
  }
}

}  // namespace spillway::client
