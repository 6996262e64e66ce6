// Frames that were sent to a client, and that it is not known to have, oldest first. A frame that
// many clients are owed has one reference and is counted once, so a recipient costs no atomic
// operation. Owned by the realm's thread.
#pragma once

#include <deque>
#include <utility>

#include "resume/memory_account.hpp"
#include "wamp/messages/frame.hpp"

namespace spillway::resume {

class UnconfirmedFrames {
 public:
  explicit UnconfirmedFrames(MemoryAccount& memory) : memory_(memory) {}
  UnconfirmedFrames(const UnconfirmedFrames&) = delete;
  UnconfirmedFrames& operator=(const UnconfirmedFrames&) = delete;
  ~UnconfirmedFrames() { erase_front(size()); }

  bool empty() const { return frames_.empty(); }
  std::size_t size() const { return frames_.size(); }
  std::uint64_t bytes() const { return bytes_; }
  // Leaves out gap notices.
  std::uint64_t events() const { return events_; }
  const std::deque<Frame*>& frames() const { return frames_; }

  void push_back(const FrameRef& frame) {
    std::uint64_t cost = kSlotCost;
    if (frame->unconfirmed++ == 0) {
      frame->add_references(1);
      cost += frame->footprint();
    }
    memory_.add(cost);
    bytes_ += frame->size();
    events_ += frame->is_event() ? 1U : 0U;
    frames_.push_back(frame.get());
  }

  void erase_front(std::size_t count) {
    if (count == 0) return;
    const auto end = frames_.begin() + static_cast<std::ptrdiff_t>(count);
    std::uint64_t freed = count * kSlotCost;
    for (auto at = frames_.begin(); at != end; ++at) {
      Frame* const frame = *at;
      bytes_ -= frame->size();
      events_ -= frame->is_event() ? 1U : 0U;
      if (--frame->unconfirmed > 0) continue;
      freed += frame->footprint();
      intrusive_ptr_release(frame);
    }
    frames_.erase(frames_.begin(), end);
    memory_.remove(freed);
  }

  // Moves all of `older` to the front.
  void prepend(UnconfirmedFrames& older) {
    frames_.insert(frames_.begin(), older.frames_.begin(), older.frames_.end());
    older.frames_.clear();
    bytes_ += std::exchange(older.bytes_, 0);
    events_ += std::exchange(older.events_, 0);
  }

 private:
  static constexpr std::uint64_t kSlotCost = sizeof(void*);

  MemoryAccount& memory_;
  std::deque<Frame*> frames_;
  std::uint64_t bytes_ = 0;
  std::uint64_t events_ = 0;
};

}  // namespace spillway::resume
