// How a feature has a say in what sessions do. It is asked on the realm's thread.
#pragma once

#include <spillway/value.hpp>
#include <string_view>
#include <variant>

#include "realm/refusal.hpp"
#include "realm/session.hpp"
#include "wamp/uri.hpp"

namespace spillway::realm {

// The URI is valid by the time that a gate sees it.
struct Attempt {
  Action action;
  std::string_view uri;
  wamp::Match match;
  const Value& options;
  bool for_procedure = false;  // a procedure of the router asks, as for the topic of a testament
};

struct Allow {
  bool disclose = false;  // the recipient learns who published or called, asked for or not
};
// The message, and all that the session sends after it, waits. When the gate can answer it calls
// Realm::retry_held(), and every gate is asked again.
struct Later {};
using Decision = std::variant<Allow, Refusal, Later>;

class Gate {
 public:
  virtual ~Gate() = default;
  virtual Decision check(Session& session, const Attempt& attempt) = 0;
};

// Takes each session from its first message until it calls Realm::admit(), or ends the session.
class Doorkeeper {
 public:
  virtual ~Doorkeeper() = default;
  virtual void receive(Session& session, const wamp::Message& message) = 0;
  // The session has ended without having joined.
  virtual void forget(Session& session) = 0;
  // Gives a remote session the rights that its role has here. Its own node has the last word.
  virtual void vouch_for(Session& session) = 0;
};

}  // namespace spillway::realm
