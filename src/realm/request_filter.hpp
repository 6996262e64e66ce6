// The interfaces through which a feature allows, rejects or defers a session's requests and its
// login. Called on the realm's thread.
#pragma once

#include <optional>
#include <spillway/value.hpp>
#include <string_view>
#include <variant>

#include "realm/session.hpp"
#include "realm/wamp_error.hpp"
#include "wamp/match/uri.hpp"

namespace spillway::realm {

// What a session wants to do. The realm validates the URI before any filter sees it.
struct AccessRequest {
  Action action;
  std::string_view uri;
  wamp::Match match;
  const Value& options;
  bool for_procedure = false;  // checked by a router procedure, as for a testament's topic
};

struct Allow {
  bool disclose = false;  // identify the publisher or caller, even without disclose_me
};
// Defers the message, and every later message of the session. When the filter can decide, it calls
// Realm::retry_deferred(), which runs all filters again.
struct Defer {};
using Decision = std::variant<Allow, WampError, Defer>;

class RequestFilter {
 public:
  virtual ~RequestFilter() = default;
  virtual Decision check(Session& session, const AccessRequest& request) = 0;
};

// Receives a session's messages from the first one on, until it calls Realm::admit() or closes the
// session.
class LoginHandler {
 public:
  virtual ~LoginHandler() = default;
  virtual void receive(Session& session, const wamp::Message& message) = 0;
  // Just before WELCOME, when a session that this one replaces has left. Returns why it may not.
  virtual std::optional<WampError> check_join(const Session& /*session*/) const { return {}; }
  // The session ended before it joined.
  virtual void end_login(Session& session) = 0;
  // Gives a remote or a parked session the rights of its role as configured on this node, without
  // those that need an authorizer. The client's own session is still checked in full.
  virtual void assign_remote_rights(Session& session) = 0;
};

}  // namespace spillway::realm
