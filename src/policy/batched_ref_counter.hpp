// Batches the reference counting of frames for one thread's outboxes. Consecutive recipients of one
// frame cost one atomic increment in all, instead of one each.
#pragma once

#include <cstdint>
#include <utility>

#include "wamp/messages/frame.hpp"

namespace spillway::policy {

class BatchedRefCounter {
 public:
  // commit() must be called before any returned reference is released or passed to another thread.
  // No other thread may use `frame` itself, though it may have a reference of its own.
  FrameRef make_ref(const FrameRef& frame) {
    if (frame.get() == frame_) {
      ++uncounted_;
      return {frame_, /*add_ref=*/false};
    }
    commit();
    frame_ = frame.get();
    frame_->add_reference_to_own();
    return {frame_, /*add_ref=*/false};
  }

  void commit() {
    if (uncounted_ != 0) frame_->add_references(std::exchange(uncounted_, 0));
    frame_ = nullptr;
  }

 private:
  Frame* frame_ = nullptr;  // kept alive by the batch's first reference, which is counted
  std::uint32_t uncounted_ = 0;
};

}  // namespace spillway::policy
