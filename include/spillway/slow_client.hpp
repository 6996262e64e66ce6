// What the router does when a client falls behind. See docs/slow-clients.md.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

namespace spillway {

enum class Policy : std::uint8_t { notify, drop_oldest, drop_newest, conflate, disconnect };

// The policy acts past any limit that is set. All but `notify` need one.
struct SlowClientPolicy {
  Policy policy = Policy::notify;
  std::optional<std::uint64_t> max_events;
  std::optional<std::uint64_t> max_bytes;
  std::optional<std::chrono::milliseconds> max_age;
};

}  // namespace spillway
