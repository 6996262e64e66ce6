// A session's permissions, for checks that cannot be deferred: which events a pattern subscription
// may receive, which calls a pattern registration may take, and which topics a listener may be
// offered.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace spillway::realm {

enum class Action : std::uint8_t { publish, subscribe, register_, call };

class AccessRights {
 public:
  virtual ~AccessRights() = default;
  // Takes a concrete URI, not a pattern. Called on the realm's thread, and must not call the realm.
  virtual bool allow(Action action, std::string_view uri) const = 0;
  // Whether the role's `queues` has this name, or nullopt if the role has no such key.
  virtual std::optional<bool> allow_queue(std::string_view /*name*/) const { return std::nullopt; }
  // Whether the meta API shows other sessions' authextra to this session.
  virtual bool reads_authextra() const { return false; }
};

}  // namespace spillway::realm
