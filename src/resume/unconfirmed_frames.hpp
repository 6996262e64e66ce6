// Frames that were sent to a client, and that it is not known to have, oldest first. All such lists
// of a realm share one counted reference to a frame, so a recipient costs no atomic operation, and
// the memory of the frame, and of its base, is counted once. Owned by the realm's thread.
#pragma once

#include <span>
#include <utility>
#include <vector>

#include "resume/memory_account.hpp"
#include "wamp/messages/frame.hpp"

namespace spillway::resume {

class UnconfirmedFrames {
 public:
  explicit UnconfirmedFrames(MemoryAccount& memory) : memory_(memory) {}
  UnconfirmedFrames(const UnconfirmedFrames&) = delete;
  UnconfirmedFrames& operator=(const UnconfirmedFrames&) = delete;
  ~UnconfirmedFrames() {
    erase_front(size());
    shrink();
  }

  std::span<const FrameRef> frames() const { return std::span(slots_).subspan(first_); }
  bool empty() const { return size() == 0; }
  std::size_t size() const { return slots_.size() - first_; }
  std::uint64_t bytes() const { return bytes_; }
  // Leaves out gap notices.
  std::uint64_t events() const { return size() - notices_; }

  void push_back(const FrameRef& frame) {
    if (slots_.size() == slots_.capacity()) [[unlikely]] {
      grow();
    }
    if (frame->unconfirmed++ == 0) {
      keep(*frame);
      if (frame->has_base() && frame->base()->unconfirmed++ == 0) [[unlikely]] {
        keep(*frame->base());
      }
    }
    bytes_ += frame->size();
    if (!frame->is_event()) [[unlikely]] {
      ++notices_;
    }
    slots_.emplace_back(frame.get(), /*add_ref=*/false);
  }

  void erase_front(std::size_t count);
  // Moves all of `older` to the front.
  void prepend(UnconfirmedFrames& older);
  // Frees the slots that are not in use.
  void shrink() { reallocate(size()); }

 private:
  void keep(Frame& frame) {
    frame.add_references(1);
    memory_.add(frame.footprint());
  }
  void grow();
  void reallocate(std::size_t capacity);

  std::vector<FrameRef> slots_;  // null before `first_`, and not counted as references after it
  std::uint64_t bytes_ = 0;
  std::size_t first_ = 0;
  std::size_t notices_ = 0;
  MemoryAccount& memory_;
};

}  // namespace spillway::resume
