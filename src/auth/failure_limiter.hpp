// Rate-limits failed logins per origin, and per origin and authid. It ignores whether the authid
// exists, and one origin cannot lock a user out from another. Owned by one thread.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>

#include "base/timers.hpp"
#include "policy/peer_info.hpp"

namespace spillway::auth {

// Returns an IPv4 address, an IPv6 /64 network, or the uid of a Unix socket's peer.
std::string client_origin(const policy::PeerInfo& peer);

class FailureLimiter {
 public:
  // An origin's limit over all authids, as a multiple of its limit for one authid.
  static constexpr std::uint32_t kNamesPerOrigin = 10;

  // Allows a burst of `max_failures`, and then that many in each `window`.
  void set_rate(std::uint32_t max_failures, Duration window);

  bool is_blocked(const std::string& origin, std::string_view authid, Instant now) const;
  // A failure that cannot have been a guess need not count against the whole origin.
  void count(const std::string& origin, std::string_view authid, Instant now,
             bool counts_for_origin = true);

 private:
  // A leaky bucket: each failure extends its key's penalty. A key is blocked while its penalty ends
  // about a whole window ahead.
  using PenaltyMap = std::unordered_map<std::string, Instant>;

  Instant penalty_end(const std::string& key) const;
  void add_penalty(std::string key, Duration cost, Instant now);

  Duration window_{};
  Duration name_cost_{};
  Duration origin_cost_{};
  // Two generations bound the memory while keeping the keys that failed recently.
  PenaltyMap current_;
  PenaltyMap previous_;
};

}  // namespace spillway::auth
