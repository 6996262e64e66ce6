// The interface that an outbox writes frames to: a socket, or an in-process client.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "wamp/messages/frame.hpp"

namespace spillway::policy {

class FrameSink {
 public:
  virtual ~FrameSink() = default;

  // Accepts as many leading frames as fit, without blocking, and returns their number. The sink
  // finishes a partly written frame itself. If it does not accept them all, it is blocked, and
  // signals when it is writable again.
  virtual std::size_t write(std::span<const FrameRef> frames) = 0;
};

// The fewest leading frames that have `bytes`, or else all. Frames that share a base can stand for
// gigabytes, and a fast sink would go on taking them.
inline std::span<const FrameRef> first_bytes(std::span<const FrameRef> frames,
                                             std::uint64_t bytes) {
  std::size_t count = 0;
  for (std::uint64_t sum = 0; count < frames.size() && sum < bytes; ++count) {
    sum += frames[count]->size();
  }
  return frames.first(count);
}

}  // namespace spillway::policy
