// The size of some part of a backlog.
#pragma once

#include <cstdint>

#include "wamp/frame.hpp"

namespace spillway::policy {

struct Tally {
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

  friend Tally operator+(const Tally& a, const Tally& b) {
    return {a.events + b.events, a.replies + b.replies, a.bytes + b.bytes};
  }
};

}  // namespace spillway::policy
