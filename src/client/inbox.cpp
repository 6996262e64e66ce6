#include "client/inbox.hpp"

#include <algorithm>

#include "client/replies.hpp"
#include "wamp/messages/frame_pool.hpp"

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
  if (!index_in_order_.empty() && index_in_order_.front().position == entry.position) {
    index_.erase(index_in_order_.front());
    index_in_order_.pop_front();
  }
  return entry;
}

std::optional<Inbox::Reply> Inbox::take_reply(RequestId request) {
  const std::optional<IndexEntry> found = find_first(false, request);
  if (!found) return std::nullopt;
  index_.erase(*found);
  const std::uint64_t position = found->position;
  FrameRef frame = std::move(frames_[position - first_position_]);
  auto message = lookahead_decoder_.decode(channel_.serializer(), frame->bytes());
  return Reply{std::move(frame), std::move(*message), position};
}

bool Inbox::has_interrupt(RequestId invocation) { return find_first(true, invocation).has_value(); }

std::optional<Inbox::IndexEntry> Inbox::find_first(bool is_interrupt, RequestId request) {
  look_ahead();
  const auto found = index_.lower_bound({is_interrupt, request});
  if (found == index_.end() || found->is_interrupt != is_interrupt || found->request != request) {
    return std::nullopt;
  }
  return *found;
}

void Inbox::add_to_index(bool is_interrupt, RequestId request) {
  index_.insert(index_in_order_.emplace_back(IndexEntry{is_interrupt, request, indexed_to_}));
}

void Inbox::look_ahead() {
  indexed_to_ = std::max(indexed_to_, first_position_);
  for (; indexed_to_ < first_position_ + frames_.size(); ++indexed_to_) {
    const FrameRef& frame = frames_[indexed_to_ - first_position_];
    const auto message = lookahead_decoder_.decode(channel_.serializer(), frame->bytes());
    if (!message || session_end_of(*message)) {
      complete_ = true;
    } else if (const auto request = request_id_of_reply(*message)) {
      add_to_index(false, *request);
    } else if (const auto* interrupt = std::get_if<wamp::Interrupt>(&*message)) {
      add_to_index(true, interrupt->request);
    }
  }
}

}  // namespace spillway::client
