// The number of events, replies and bytes in part of a backlog.
#pragma once

#include <cstdint>

#include "wamp/messages/frame.hpp"

namespace spillway::policy {

struct QueueSize {
  std::uint64_t events = 0;
  std::uint64_t replies = 0;
  std::uint64_t bytes = 0;

  void add(const Frame& frame) {
    ++(frame.is_event() ? events : replies);
    bytes += frame.size();
  }

  void remove(const Frame& frame) {
    --(frame.is_event() ? events : replies);
    bytes -= frame.size();
  }

  bool empty() const { return events + replies == 0; }

  friend QueueSize operator+(const QueueSize& a, const QueueSize& b) {
    return {a.events + b.events, a.replies + b.replies, a.bytes + b.bytes};
  }
};

}  // namespace spillway::policy
