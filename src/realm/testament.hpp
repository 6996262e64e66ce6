// A testament: an event that the router publishes for a session when the session ends. Owned by the
// realm's thread.
#pragma once

#include <cstdint>
#include <string>

#include "realm/session.hpp"
#include "wamp/messages/payload.hpp"

namespace spillway::realm {

class Realm;

struct Testament {
  // In the order that they are published.
  enum class Scope : std::uint8_t { detached, destroyed };

  Scope scope = Scope::destroyed;
  std::string topic;
  wamp::OwnedPayload payload;
  Value options;
};

// An error is only logged, because the session has left.
void execute(const Testament& testament, Session& author, Realm& realm);

}  // namespace spillway::realm
