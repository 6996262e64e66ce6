// Limits failed logins, for each origin and for each name that an origin tries. Whether the name
// exists plays no part, and nobody can lock a user out from elsewhere. One thread owns it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>

#include "policy/peer_info.hpp"
#include "policy/timers.hpp"

namespace spillway::policy::auth {

// An IPv4 address, an IPv6 network of 64 bits, or the user at a Unix socket.
std::string origin_of(const PeerInfo& peer);

class FailureLimiter {
 public:
  // An origin may fail this many times as often over all names as under one.
  static constexpr std::uint32_t kNamesPerOrigin = 10;

  // A burst of `max_failures`, and then that many in each `window`.
  void set_rate(std::uint32_t max_failures, Duration window);

  bool blocks(const std::string& origin, std::string_view authid, Instant now) const;
  void count(const std::string& origin, std::string_view authid, Instant now);

 private:
  // Each failure puts off the time when a key's debt is paid. A window ahead, the key is blocked.
  using Debts = std::unordered_map<std::string, Instant>;

  Instant paid_off(const std::string& key) const;
  void charge(std::string key, Duration cost, Instant now);

  Duration window_{};
  Duration name_cost_{};
  Duration origin_cost_{};
  // Two generations bound the memory, and keep whoever has failed lately.
  Debts young_;
  Debts old_;
};

}  // namespace spillway::policy::auth
