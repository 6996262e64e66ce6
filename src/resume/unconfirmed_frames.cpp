#include "resume/unconfirmed_frames.hpp"

#include <algorithm>
#include <iterator>

namespace spillway::resume {
namespace {

// Undoes keep(), and returns the memory that it counted.
std::uint64_t release_kept(Frame& frame) {
  const std::uint64_t footprint = frame.footprint();
  intrusive_ptr_release(&frame);
  return footprint;
}

}  // namespace

void UnconfirmedFrames::erase_front(std::size_t count) {
  std::uint64_t bytes = 0;
  std::uint64_t freed = 0;
  for (FrameRef& slot : std::span(slots_).subspan(first_, count)) {
    Frame* const frame = slot.detach();
    bytes += frame->size();
    if (!frame->is_event()) --notices_;
    if (--frame->unconfirmed > 0) continue;
    if (frame->has_base() && --frame->base()->unconfirmed == 0) [[unlikely]] {
      freed += release_kept(*frame->base());
    }
    freed += release_kept(*frame);
  }
  bytes_ -= bytes;
  first_ += count;
  memory_.remove(freed);
}

void UnconfirmedFrames::prepend(UnconfirmedFrames& older) {
  reallocate(size() + older.size());
  const auto moved = std::span(older.slots_).subspan(older.first_);
  slots_.insert(slots_.begin(), std::move_iterator(moved.begin()), std::move_iterator(moved.end()));
  older.first_ = older.slots_.size();
  bytes_ += std::exchange(older.bytes_, 0);
  notices_ += std::exchange(older.notices_, 0);
}

void UnconfirmedFrames::grow() {
  constexpr std::size_t kMinSlots = 4;
  if (first_ <= size()) return reallocate(std::max(kMinSlots, 2 * slots_.size()));
  slots_.erase(slots_.begin(),
               slots_.begin() + static_cast<std::ptrdiff_t>(std::exchange(first_, 0)));
}

void UnconfirmedFrames::reallocate(std::size_t capacity) {
  std::vector<FrameRef> slots;
  slots.reserve(capacity);
  std::ranges::move(std::span(slots_).subspan(first_), std::back_inserter(slots));
  memory_.add(slots.capacity() * sizeof(FrameRef));
  memory_.remove(slots_.capacity() * sizeof(FrameRef));
  slots_ = std::move(slots);
  first_ = 0;
}

}  // namespace spillway::resume
