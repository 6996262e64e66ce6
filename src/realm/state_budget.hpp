// The limit `max_state`: the memory of a realm's subscriptions, registrations, pending calls and
// testaments together. Past it, only the sessions that hold little may add more. Owned by the
// realm's thread.
#pragma once

#include <optional>

#include "policy/limits.hpp"
#include "realm/session.hpp"
#include "realm/wamp_error.hpp"

namespace spillway::realm {

class StateBudget {
 public:
  // What a session may hold even in a realm that is full.
  static constexpr std::size_t kAllowance = std::size_t{16} << 10;

  // Roughly the memory of a subscription, a registration or a call, with the copies of its URI.
  static std::size_t cost_of(std::string_view uri) { return 400 + 2 * uri.size(); }

  explicit StateBudget(const policy::Limits& limits) : limits_(limits) {}

  std::size_t used() const { return used_; }

  bool has_room(const Session& session, std::size_t bytes) const {
    return used_ + bytes <= limits_.max_state || session.state_bytes + bytes <= kAllowance;
  }
  WampError refusal() const {
    return {error::kLimitExceeded,
            "a realm's subscriptions, registrations, pending calls and testaments may take " +
                std::to_string(limits_.max_state) + " bytes (max_state)"};
  }

  void charge(Session& session, std::size_t bytes) {
    session.state_bytes += bytes;
    used_ += bytes;
  }
  void release(Session& session, std::size_t bytes) {
    session.state_bytes -= bytes;
    used_ -= bytes;
  }

 private:
  const policy::Limits& limits_;
  std::size_t used_ = 0;
};

}  // namespace spillway::realm
