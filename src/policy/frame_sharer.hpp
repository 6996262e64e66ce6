// Makes references to a frame for the outboxes of one thread. Those for a run of recipients are
// counted together, in one locked instruction instead of one for each.
#pragma once

#include <cstdint>
#include <utility>

#include "wamp/frame.hpp"

namespace spillway::policy {

class FrameSharer {
 public:
  // settle() must be called before any reference that this returns is released or handed on.
  FrameRef share(const FrameRef& frame) {
    if (frame.get() == frame_) {
      ++uncounted_;
      return {frame_, /*add_ref=*/false};
    }
    settle();
    frame_ = frame.get();
    return frame;
  }

  void settle() {
    if (uncounted_ != 0) frame_->add_references(std::exchange(uncounted_, 0));
    frame_ = nullptr;
  }

 private:
  Frame* frame_ = nullptr;  // kept alive by the run's first reference, which is counted
  std::uint32_t uncounted_ = 0;
};

}  // namespace spillway::policy
