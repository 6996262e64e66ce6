// The leader's coordinator, with the realm in which it sees every node's sessions and their exact
// subscriptions. It belongs to the realm's thread.
#pragma once

#include <functional>
#include <memory>
#include <spillway/scheduler.hpp>

#include "cluster/membership.hpp"
#include "cluster/sessions/proxies.hpp"
#include "realm/listen/coordinator.hpp"

namespace spillway::cluster {

struct ListenSetup {
  realm::listen::Settings settings;
  std::shared_ptr<Scheduler> scheduler;
  // Gives a realm the procedures that call its coordinator.
  std::function<void(realm::ProcedureTable&, realm::listen::Coordinator&)> add_api;
};

class Office {
 public:
  // It starts from the state, with the owners that are there.
  Office(const Environment& environment, const State& state, const ListenSetup& setup,
         Proxy::Route& route, realm::listen::Ledger& ledger);

  void reconfigure(const ListenSetup& setup);
  void on_added(const Fact& fact);
  void on_removed(const Fact& fact, Removal removal);
  void on_call(SessionId session, wamp::Message& call) { realm_.receive(session, call); }
  void on_fenced(SessionId session, ListenerId id, std::uint64_t total);

 private:
  void add_listener(const Listening& listening);
  realm::listen::Listener* find_listener(SessionId session, ListenerId id);
  void copy_rights(realm::Session& session);
  void review_availability(realm::Session& session);
  void on_slow_or_resigned(const Fact& fact);

  realm::Realm& served_realm_;
  const State& state_;
  realm::Realm realm_;
  Proxies proxies_;
  realm::listen::Coordinator coordinator_;
};

}  // namespace spillway::cluster
