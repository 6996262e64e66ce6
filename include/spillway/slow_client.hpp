// What the router does when a client falls behind. See docs/slow-clients.md.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <spillway/value.hpp>
#include <string>

namespace spillway {

enum class Policy : std::uint8_t { notify, drop_oldest, drop_newest, conflate, disconnect };

// The policy acts past any limit that is set. All but `notify` need one.
struct SlowClientPolicy {
  Policy policy = Policy::notify;
  std::optional<std::uint64_t> max_events;
  std::optional<std::uint64_t> max_bytes;
  std::optional<std::chrono::milliseconds> max_age;
};

struct SlowClientEvent {
  enum class Kind : std::uint8_t { slow, recovered, evicted };

  Kind kind = Kind::slow;
  std::string realm;
  std::uint64_t session = 0;
  // The dictionary of the matching meta event: on_slow, on_recovered or on_evicted.
  Value details;
};

}  // namespace spillway
