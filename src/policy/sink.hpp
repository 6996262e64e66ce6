// Where an outbox puts its frames: a socket, or an in-process client.
#pragma once

#include <cstddef>
#include <span>

#include "wamp/frame.hpp"

namespace spillway::policy {

class Sink {
 public:
  virtual ~Sink() = default;

  // Takes as many leading frames as fit, without waiting, and returns their number. It finishes by
  // itself one that it has only begun. If it leaves any, it is blocked, and says when that ends.
  virtual std::size_t write(std::span<const FrameRef> frames) = 0;
};

}  // namespace spillway::policy
