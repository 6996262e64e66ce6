// The interface through which a feature is notified of changes in a realm. Each call is made on the
// realm's thread once the realm's state is consistent, so an observer may publish and reply.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "policy/backlog_report.hpp"
#include "realm/access_rights.hpp"
#include "wamp/match/uri.hpp"

namespace spillway::realm {

struct Registration;
struct Session;
struct Subscription;

// Whether the session has just lost the right to this action on this URI or pattern.
using IsLost = std::function<bool(Action, std::string_view uri, wamp::Match)>;

class Observer {
 public:
  virtual ~Observer() = default;

  // After WELCOME.
  virtual void on_join(Session& /*session*/) {}
  // However the session ended, and after its subscriptions and registrations are removed.
  virtual void on_leave(Session& /*session*/) {}

  // These two replace on_join and on_leave for a parked session, which is no WAMP session.
  virtual void on_park(Session& /*parked*/) {}
  virtual void on_unpark(Session& /*parked*/) {}

  // After SUBSCRIBED, and not for a repeated SUBSCRIBE.
  virtual void on_subscribe(Session& /*session*/, const Subscription& /*subscription*/) {}
  virtual void on_subscribe_again(Session& /*session*/, const Subscription& /*subscription*/) {}
  // The session has been removed from the subscribers. If it was the last, the subscription is
  // destroyed after this call.
  virtual void on_unsubscribe(Session& /*session*/, const Subscription& /*subscription*/) {}

  // Like on_subscribe and on_unsubscribe, for callees.
  virtual void on_register(Session& /*session*/, const Registration& /*registration*/) {}
  virtual void on_unregister(Session& /*session*/, const Registration& /*registration*/) {}
  // Precedes on_unregister if the router, not the callee, ended the registration.
  virtual void on_revoke(Session& /*session*/, const Registration& /*registration*/,
                         std::string_view /*reason*/) {}

  // After a reload or a new token. The observer must end whatever depends on a revoked right, and
  // notify the session.
  virtual void on_rights_changed(Session& /*session*/, const IsLost& /*is_lost*/) {}
  // Follows on_rights_changed if a new token, and no reload, has given the session another role or
  // other `used_claims`.
  virtual void on_login_changed(Session& /*session*/) {}

  // Before the realm closes all its sessions. Messages sent now still reach them.
  virtual void on_shutdown() {}

  virtual void on_slow(Session& /*session*/, policy::LimitKind /*limit*/,
                       const policy::BacklogReport& /*report*/) {}
  virtual void on_recovered(Session& /*session*/, std::uint64_t /*dropped*/) {}
  virtual void on_evicted(Session& /*session*/, policy::LimitKind /*reason*/,
                          std::uint64_t /*dropped*/) {}
};

using Observers = std::vector<Observer*>;

}  // namespace spillway::realm
