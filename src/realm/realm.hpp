// A realm: its sessions' lives, and the way from each of their messages to the broker, the dealer
// or the router's own procedures. One thread owns it, and is its single point of order.
#pragma once

#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "policy/limits.hpp"
#include "policy/timers.hpp"
#include "realm/broker.hpp"
#include "realm/courier.hpp"
#include "realm/dealer.hpp"
#include "realm/gate.hpp"
#include "realm/observer.hpp"
#include "realm/procedure_table.hpp"
#include "realm/settings.hpp"

namespace spillway::realm {

class Realm {
 public:
  Realm(Settings settings, const policy::Limits& limits, Timers& timers);
  Realm(const Realm&) = delete;
  Realm& operator=(const Realm&) = delete;

  // For connections. A session that has ended is ignored, since its messages may be under way.

  // `host_policy` replaces the realm's slow-client policy. The next message must be HELLO.
  SessionId open(policy::Peer& peer, const std::optional<SlowClientPolicy>& host_policy = {});
  void receive(SessionId id, wamp::Message& message);
  void abort(SessionId id, const Refusal& refusal);
  // The realm does not touch the peer after this.
  void lose(SessionId id);
  void on_slow(SessionId id, policy::Bound limit, const policy::BacklogReport& report);
  void on_recovered(SessionId id, std::uint64_t dropped);
  void on_evicted(SessionId id, policy::Bound reason, std::uint64_t dropped);
  void on_congested(SessionId id, bool congested);

  // Ends every session behind its backlog, and refuses new ones.
  void shut_down();
  // The same for a realm that is no longer configured, until reconfigure() opens it again.
  void retire();
  // Sessions keep their slow-client policies: it is for the doorkeeper to give them new ones.
  void reconfigure(Settings settings);

  // For features, which must outlive the realm's last call.

  void add_observer(Observer& observer) { observers_.push_back(&observer); }
  void add_gate(Gate& gate) { gates_.push_back(&gate); }
  void add_first_gate(Gate& gate) { gates_.insert(gates_.begin(), &gate); }
  // Without one, everybody joins as anonymous.
  void set_doorkeeper(Doorkeeper& doorkeeper) { doorkeeper_ = &doorkeeper; }
  // Welcomes a session that has its identity. `hello` are details that check_hello() has passed.
  void admit(Session& session, const Value& hello);
  // Not from inside a gate or an observer.
  void retry_held(SessionId id);
  // The Session stays valid, as closed, until a connection next calls the realm. A remote one is
  // left to its own node to end.
  void close(Session& session, policy::Farewell farewell);

  // For the cluster.

  void federate(Federation& federation);
  // Null for a router on its own.
  Federation* federation() const { return federation_; }
  void before_change(Session& session) {
    if (federation_ != nullptr && session.state != Session::State::closed) {
      federation_->before_change(session);
    }
  }
  // A session that has joined on another node, until lose(). Null if the id is taken.
  Session* admit_remote(SessionId id, policy::Peer& peer, Identity identity,
                        const ClientFeatures& features);
  // A link to another node paces, and is paced, as a session that is nowhere else in the realm.
  void add_stand_in(Session& session) { stand_ins_.emplace(session.id, &session); }
  void remove_stand_in(Session& session);
  void release_paced_senders(Session& session);

  // Only a session that has joined and not left, on any node.
  Session* find(SessionId id);
  std::vector<Session*> sessions();

  // Whether a session may attempt this: the URI's rules, then every gate.
  Decision permit(Session& session, const Attempt& attempt);

  const Settings& settings() const { return settings_; }
  const policy::Limits& limits() const { return limits_; }
  wamp::UriRules uri_rules() const { return {limits_.max_uri_length, settings_.strict_uris}; }
  Timers& timers() { return timers_; }
  const Observers& observers() const { return observers_; }
  Courier& courier() { return courier_; }
  Broker& broker() { return broker_; }
  Dealer& dealer() { return dealer_; }
  ProcedureTable& procedures() { return procedures_; }

 private:
  class Dispatcher;

  Session* find_any(SessionId id);
  // False if a gate has asked the message to wait.
  bool dispatch(Session& session, wamp::Message& message);
  // A small request can have a large answer, and one read holds thousands of requests. So past this
  // much, a session's further ones wait until its outbox has written or spilled the answers.
  static constexpr std::size_t kMostAnsweredBytes = std::size_t{4} << 20;
  void await_outbox(Session& session);
  void on_outbox_news(Session& session);
  void establish(Session& session, const wamp::Message& message);
  void close_all(std::string_view reason, const std::string& message);
  void end(Session& session);

  Settings settings_;
  const policy::Limits& limits_;
  Timers& timers_;
  Observers observers_;
  std::vector<Gate*> gates_;
  Doorkeeper* doorkeeper_ = nullptr;
  Federation* federation_ = nullptr;
  Courier courier_;
  Broker broker_{courier_, observers_, settings_, limits_};
  Dealer dealer_{courier_, observers_, settings_, limits_, timers_};
  ProcedureTable procedures_;
  std::unordered_map<SessionId, std::unique_ptr<Session>> sessions_;
  std::unordered_map<SessionId, Session*> stand_ins_;
  Session* last_heard_ = nullptr;  // messages come in runs from one session
  std::vector<std::unique_ptr<Session>> departed_;
  bool shutting_down_ = false;
  bool retired_ = false;
};

}  // namespace spillway::realm
