// The interface that an outbox writes frames to: a socket, or an in-process client.
#pragma once

#include <cstddef>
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

}  // namespace spillway::policy
