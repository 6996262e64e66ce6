// How a feature hears what happens in a realm. Each call comes on the realm's thread, once the
// realm is consistent again, so an observer may publish and reply.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "policy/backlog_report.hpp"
#include "realm/rights.hpp"
#include "wamp/uri.hpp"

namespace spillway::realm {

struct Registration;
struct Session;
struct Subscription;

// Whether a right that a session had is gone.
using IsLost = std::function<bool(Action, std::string_view uri, wamp::Match)>;

class Observer {
 public:
  virtual ~Observer() = default;

  // After WELCOME.
  virtual void on_join(Session& /*session*/) {}
  // However it ended, and after its subscriptions and registrations are gone.
  virtual void on_leave(Session& /*session*/) {}

  // After SUBSCRIBED, and not for a repeated SUBSCRIBE.
  virtual void on_subscribe(Session& /*session*/, const Subscription& /*subscription*/) {}
  virtual void on_subscribe_again(Session& /*session*/, const Subscription& /*subscription*/) {}
  // The session is no longer among the subscribers. If none is left, the subscription goes next.
  virtual void on_unsubscribe(Session& /*session*/, const Subscription& /*subscription*/) {}

  // The same pair for callees.
  virtual void on_register(Session& /*session*/, const Registration& /*registration*/) {}
  virtual void on_unregister(Session& /*session*/, const Registration& /*registration*/) {}
  // Before on_unregister, where the router has ended the registration.
  virtual void on_revoke(Session& /*session*/, const Registration& /*registration*/,
                         std::string_view /*reason*/) {}

  // After a reload. Whatever rested on a lost right is to end, and the session is to be told.
  virtual void on_new_rights(Session& /*session*/, const IsLost& /*is_lost*/) {}

  // Before the realm ends all its sessions, which still get what is sent now.
  virtual void on_shutdown() {}

  virtual void on_slow(Session& /*session*/, policy::Bound /*limit*/,
                       const policy::BacklogReport& /*report*/) {}
  virtual void on_recovered(Session& /*session*/, std::uint64_t /*dropped*/) {}
  virtual void on_evicted(Session& /*session*/, policy::Bound /*reason*/,
                          std::uint64_t /*dropped*/) {}
};

using Observers = std::vector<Observer*>;

}  // namespace spillway::realm
