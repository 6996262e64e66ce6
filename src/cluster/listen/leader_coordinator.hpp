// Runs a listen::Coordinator on the leader, in a private shadow realm that mirrors every node's
// sessions, exact subscriptions and listeners. Its status events and Fence reach no client: each
// node's OwnershipNotifier and LocalOwnership do that from the log. Owned by the realm's thread.
#pragma once

#include <functional>
#include <memory>
#include <spillway/scheduler.hpp>

#include "cluster/membership.hpp"
#include "cluster/sessions/session_proxies.hpp"
#include "listen/coordinator.hpp"

namespace spillway::cluster {

struct ListenSetup {
  listen::Settings settings;
  std::shared_ptr<Scheduler> scheduler;
  // Adds the listen procedures, bound to the coordinator, to a realm's table.
  std::function<void(realm::ProcedureTable&, listen::Coordinator&)> add_api;
};

class LeaderCoordinator {
 public:
  // Loads the current state, including the existing owners.
  LeaderCoordinator(const Environment& environment, const ClusterState& state,
                    const ListenSetup& setup, SessionProxy::Route& route,
                    listen::OwnershipArbiter& arbiter);

  void reconfigure(const ListenSetup& setup);
  void on_added(const Record& record);
  void on_removed(const Record& record, Removal removal);
  // The session's new permissions take effect at the next reconfigure().
  void on_updated(const SessionRecord& session_record);
  void on_call(SessionId session, wamp::Message& call) { shadow_realm_.receive(session, call); }
  void on_fenced(SessionId session, ListenerId id, std::uint64_t total);

 private:
  void add_listener(const ListenerRecord& listener_record);
  listen::ProviderListener* find_listener(SessionId session, ListenerId id);
  void copy_rights(realm::Session& session);
  void update_availability(realm::Session& session);
  void on_availability_changed(const Record& record);

  realm::Realm& served_realm_;
  const ClusterState& state_;
  realm::Realm shadow_realm_;
  SessionProxies proxies_;
  listen::Coordinator coordinator_;
};

}  // namespace spillway::cluster
