// An event that a session leaves for the router to publish when it ends. It belongs to the realm's
// thread.
#pragma once

#include <cstdint>
#include <string>

#include "realm/session.hpp"
#include "wamp/payload.hpp"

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

// Nobody is left to be told of a refusal, so that goes to the log.
void execute(const Testament& testament, Session& author, Realm& realm);

}  // namespace spillway::realm
