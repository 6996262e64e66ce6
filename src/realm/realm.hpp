// A realm: opens and closes sessions, and dispatches each of their messages to the broker, the
// dealer or the router's own procedures. One thread owns the realm, so all its messages are handled
// in a single order, without locks.
#pragma once

#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "base/thread_checker.hpp"
#include "base/timers.hpp"
#include "policy/limits.hpp"
#include "realm/history/session_history.hpp"
#include "realm/message_sender.hpp"
#include "realm/observer.hpp"
#include "realm/procedure_table.hpp"
#include "realm/pubsub/broker.hpp"
#include "realm/request_filter.hpp"
#include "realm/rpc/dealer.hpp"
#include "realm/session_log.hpp"
#include "realm/session_tasks.hpp"
#include "realm/settings.hpp"

namespace spillway::realm {

// The GOODBYE for a session whose backlog has run into a limit.
policy::CloseRequest eviction_for(policy::LimitKind reason);

class Realm {
 public:
  Realm(Settings settings, const policy::Limits& limits, Timers& timers);
  Realm(const Realm&) = delete;
  Realm& operator=(const Realm&) = delete;

  // Called by connections. The id of an ended session is ignored, because its messages may still be
  // in transit.

  // Opens a session, whose first message must be HELLO. `host_policy`, from the embedding program,
  // overrides the realm's slow-client policy.
  SessionId open(policy::Peer& peer, const std::optional<SlowClientPolicy>& host_policy = {});
  void receive(SessionId id, wamp::Message& message);
  void abort(SessionId id, const WampError& refusal);
  // The connection is gone. The realm does not use the peer after this.
  void on_disconnect(SessionId id, std::string_view cause = {});
  void on_slow(SessionId id, policy::LimitKind limit, const policy::BacklogReport& report);
  void on_recovered(SessionId id, std::uint64_t dropped);
  void on_evicted(SessionId id, policy::LimitKind reason, std::uint64_t dropped);
  // Its client has stopped answering checkpoints in time, or does so again.
  void on_stalled(SessionId id, bool stalled, policy::Unconfirmed unconfirmed);
  void on_congested(SessionId id, bool congested);
  void on_rate_limited(SessionId id, Duration delay);
  // For a resumable session: its client has answered a checkpoint, or its connection has a backlog.
  void on_confirmed(SessionId id, std::uint64_t checkpoint);
  void on_backlog(SessionId id);
  // See Peer::request_events().
  void flush_events(SessionId id);

  // Parks resumable sessions, sends the others GOODBYE after their backlog, and rejects new ones.
  void shut_down();
  // Like shut_down(), for a realm removed from the configuration. reconfigure() reopens it.
  void retire();
  // Existing sessions keep their slow-client policies until the login handler assigns new ones.
  void reconfigure(Settings settings);

  // Called by features, which must stay alive for as long as the realm is used.

  void add_observer(Observer& observer) { observers_.push_back(&observer); }
  void add_filter(RequestFilter& filter) { filters_.push_back(&filter); }
  void add_first_filter(RequestFilter& filter) { filters_.insert(filters_.begin(), &filter); }
  // Without a login handler, every client joins as anonymous.
  void set_login_handler(LoginHandler& login_handler) { login_handler_ = &login_handler; }
  // Sends WELCOME to a session whose identity is set. `hello` is the details of its HELLO, already
  // validated by check_hello().
  void admit(Session& session, const Value& hello);
  // Dispatches the session's deferred messages again. Do not call it from a filter or an observer.
  void retry_deferred(SessionId id);
  // The Session object stays valid, in the state `closed`, until a connection next calls the realm.
  // For a remote session this only asks its own node to close it. A refused login is counted under
  // `counted_as`, or under its reason if that is empty.
  void close(Session& session, policy::CloseRequest close_request,
             std::string_view counted_as = {});

  // Called by the code that resumes clients.

  void set_resume_hooks(ResumeHooks& resume_hooks) { resume_hooks_ = &resume_hooks; }
  // The two halves of admit(). If the first returns false, it has aborted the session.
  bool send_welcome(Session& session, const Value& hello, std::optional<bool> resumed = {});
  void announce(Session& session);
  Session* find_establishing(SessionId id);
  // The parked session has the identity and the claims of `model`.
  Session& add_parked(policy::Peer& peer, const Session& model, Resumable& resumable);
  // Unlike close(), it does not tell the Resumable.
  void remove_parked(Session& parked);
  // Whether each of the subscription's events goes to a single session.
  bool is_private_topic(const Subscription& subscription) const;
  // Ends a session whose queue has run into a limit.
  void evict(Session& session, policy::LimitKind reason);
  // This node's.
  std::size_t parked_count() const {
    return resume_hooks_ == nullptr ? 0 : resume_hooks_->parked_count();
  }

  // Called by the cluster.

  void set_cluster_hooks(ClusterHooks& cluster_hooks);
  // Null for a standalone router.
  ClusterHooks* cluster_hooks() const { return cluster_hooks_; }
  void before_change(Session& session) {
    if (cluster_hooks_ != nullptr && session.state != Session::State::closed) {
      cluster_hooks_->before_change(session);
    }
  }
  // Adds a session that joined on another node, until on_disconnect(). Null if the id is taken.
  Session* admit_remote(SessionId id, policy::Peer& peer, Identity identity,
                        const ClientFeatures& features, Value authextra = {},
                        Value used_claims = {});
  // The remote session's own node has changed its identity. Set its `used_claims` first.
  void update_remote(Session& session, Identity identity);
  // A link session represents the connection to another node for back-pressure only: it can
  // throttle and be throttled, but never joins.
  void add_link_session(Session& session) { link_sessions_.emplace(session.id, &session); }
  void remove_link_session(Session& session);
  void resume_throttled_sources(Session& session);

  // These return only sessions that have joined and not left, whether local or remote. The first
  // also finds a parked one.
  Session* find(SessionId id);
  std::vector<Session*> sessions() { return joined(false); }
  std::vector<Session*> parked_sessions() { return joined(true); }

  // Validates the URI, then runs the request filters until one rejects or defers.
  Decision permit(Session& session, const AccessRequest& request);

  const Settings& settings() const { return settings_; }
  const policy::Limits& limits() const { return limits_; }
  wamp::UriRules uri_rules() const { return {limits_.max_uri_length, settings_.strict_uris}; }
  Timers& timers() { return timers_; }
  const Observers& observers() const { return observers_; }
  MessageSender& message_sender() { return message_sender_; }
  Broker& broker() { return broker_; }
  Dealer& dealer() { return dealer_; }
  ProcedureTable& procedures() { return procedures_; }
  SessionTasks& tasks() { return tasks_; }
  StateBudget& state_budget() { return state_budget_; }
  SessionLog& log() { return log_; }
  SessionHistory& history() { return history_; }

 private:
  class Dispatcher;  // handles each type of message from a joined session

  Session* find_any(SessionId id);
  Resumable* resumable_of(SessionId id);
  std::vector<Session*> joined(bool parked);
  Session& add_session(policy::Peer& peer);
  // Returns false if the message must be deferred.
  bool dispatch(Session& session, wamp::Message& message);
  // A small request can have a large response, and one socket read can hold thousands of requests.
  // After this many response bytes, the session's requests are deferred until its outbox has
  // written or spilled the responses.
  static constexpr std::size_t kMaxResponseBytes = std::size_t{4} << 20;
  void await_outbox(Session& session);
  void on_outbox_progress(Session& session);
  void establish(Session& session, const wamp::Message& message);
  void close_all(std::string_view reason, const std::string& message);
  bool reconnects_by_itself(const Session& session) const;
  void end(Session& session, SessionEnd how, const policy::CloseRequest& why);

  Settings settings_;
  const policy::Limits& limits_;
  Timers& timers_;
  Observers observers_;
  std::vector<RequestFilter*> filters_;
  LoginHandler* login_handler_ = nullptr;
  ClusterHooks* cluster_hooks_ = nullptr;
  ResumeHooks* resume_hooks_ = nullptr;
  SessionLog log_{timers_, settings_.name};
  SessionHistory history_{*this};
  MessageSender message_sender_{log_};
  StateBudget state_budget_{limits_};
  SessionTasks tasks_{*this, timers_};
  Broker broker_{message_sender_, observers_, settings_, limits_, state_budget_, timers_, tasks_};
  Dealer dealer_{message_sender_, observers_, settings_, limits_, state_budget_, timers_};
  ProcedureTable procedures_;
  std::unordered_map<SessionId, std::unique_ptr<Session>> sessions_;
  std::unordered_map<SessionId, Session*> link_sessions_;
  Session* cached_session_ = nullptr;  // the last sender; messages arrive in batches
  std::vector<std::unique_ptr<Session>> closed_sessions_;
  bool shutting_down_ = false;
  bool retired_ = false;
  [[no_unique_address]] ThreadChecker thread_checker_;
};

}  // namespace spillway::realm
