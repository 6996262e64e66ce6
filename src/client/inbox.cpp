#include "client/inbox.hpp"

#include <algorithm>

#include "client/replies.hpp"
#include "wamp/frame_pool.hpp"

namespace spillway::client {

void Inbox::fill(Instant deadline) {
  if (complete_) return;
  complete_ = !channel_.receive(batch_, deadline);
  for (FrameRef& frame : batch_) frames_.push_back(std::move(frame));
}

Inbox::Entry Inbox::pop() {
  Entry entry{std::move(frames_.front()), first_position_++};
  frames_.pop_front();
  if (!frames_.empty() && frames_.front()) frame_pool::prefetch(frames_.front().get());
  if (!marks_in_order_.empty() && marks_in_order_.front().position == entry.position) {
    marks_.erase(marks_in_order_.front());
    marks_in_order_.pop_front();
  }
  return entry;
}

std::optional<Inbox::Reply> Inbox::take_reply(RequestId request) {
  const std::optional<Mark> found = first_mark(false, request);
  if (!found) return std::nullopt;
  marks_.erase(*found);
  const std::uint64_t position = found->position;
  const FrameRef frame = std::move(frames_[position - first_position_]);
  return Reply{outcome_of(*scout_.decode(channel_.serializer(), frame->bytes())), position};
}

bool Inbox::holds_interrupt(RequestId invocation) {
  return first_mark(true, invocation).has_value();
}

std::optional<Inbox::Mark> Inbox::first_mark(bool is_interrupt, RequestId request) {
  look_ahead();
  const auto found = marks_.lower_bound({is_interrupt, request});
  if (found == marks_.end() || found->is_interrupt != is_interrupt || found->request != request) {
    return std::nullopt;
  }
  return *found;
}

void Inbox::mark(bool is_interrupt, RequestId request) {
  marks_.insert(marks_in_order_.emplace_back(Mark{is_interrupt, request, scouted_to_}));
}

void Inbox::look_ahead() {
  scouted_to_ = std::max(scouted_to_, first_position_);
  for (; scouted_to_ < first_position_ + frames_.size(); ++scouted_to_) {
    const FrameRef& frame = frames_[scouted_to_ - first_position_];
    const auto message = scout_.decode(channel_.serializer(), frame->bytes());
    if (!message || end_announced_by(*message)) {
      complete_ = true;
    } else if (const auto request = request_answered_by(*message)) {
      mark(false, *request);
    } else if (const auto* interrupt = std::get_if<wamp::Interrupt>(&*message)) {
      mark(true, interrupt->request);
    }
  }
}

}  // namespace spillway::client
