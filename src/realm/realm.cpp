#include "realm/realm.hpp"

#include "policy/log.hpp"
#include "realm/welcome.hpp"
#include "wamp/random_id.hpp"

namespace spillway::realm {

using policy::Farewell;

Realm::Realm(Settings settings, const policy::Limits& limits, Timers& timers)
    : settings_(std::move(settings)), limits_(limits), timers_(timers) {}

SessionId Realm::open(policy::Peer& peer, const std::optional<SlowClientPolicy>& host_policy) {
  auto id = wamp::random_id<SessionId>();
  while (sessions_.contains(id)) id = wamp::random_id<SessionId>();
  Session& session = *(sessions_[id] = std::make_unique<Session>(id, peer));
  session.given_policy = host_policy.value_or(settings_.slow_client);
  session.policy_is_hosts = host_policy.has_value();
  if (retired_) abort(id, no_such_realm(settings_.name));
  if (shutting_down_) abort(id, {reason::kSystemShutdown, "the router is shutting down"});
  return id;
}

void Realm::receive(SessionId id, wamp::Message& message) {
  departed_.clear();
  if (last_heard_ == nullptr || last_heard_->id != id) last_heard_ = find_any(id);
  if (last_heard_ == nullptr) return;
  Session& session = *last_heard_;
  if (session.held.empty()) {
    if (dispatch(session, message)) return;
    session.pause();
  }
  session.held.emplace_back(std::move(message));
}

void Realm::retry_held(SessionId id) {
  Session* session = find(id);
  if (session == nullptr || session->held.empty()) return;
  while (!session->held.empty()) {
    if (!dispatch(*session, session->held.front().get())) return;
    if (session->state == Session::State::closed) return;
    session->held.pop_front();
    ++session->released;
  }
  session->resume();
}

void Realm::abort(SessionId id, const Refusal& refusal) {
  Session* session = find_any(id);
  if (session == nullptr) return;
  spdlog::info("realm {}: aborted session {} from {}: {}: {}", settings_.name, number(id),
               session->peer.info().address, refusal.uri, refusal.message);
  close(*session, {Farewell::Kind::abort, std::string(refusal.uri), refusal.message});
}

void Realm::lose(SessionId id) {
  departed_.clear();
  if (Session* session = find_any(id)) end(*session);
}

void Realm::on_slow(SessionId id, policy::Bound limit, const policy::BacklogReport& report) {
  Session* session = find(id);
  if (session == nullptr) return;
  session->slow = true;
  for (Observer* observer : observers_) observer->on_slow(*session, limit, report);
}

void Realm::on_recovered(SessionId id, std::uint64_t dropped) {
  Session* session = find(id);
  if (session == nullptr) return;
  session->slow = false;
  for (Observer* observer : observers_) observer->on_recovered(*session, dropped);
}

void Realm::on_evicted(SessionId id, policy::Bound reason, std::uint64_t dropped) {
  if (Session* session = find(id)) {
    for (Observer* observer : observers_) observer->on_evicted(*session, reason, dropped);
  }
  lose(id);
}

void Realm::on_congested(SessionId id, bool congested) {
  Session* session = find(id);
  if (session == nullptr) return;
  session->congested = congested;
  if (congested) return;
  release_paced_senders(*session);
  on_outbox_news(*session);
}

// A report comes behind the news of any congestion that the answers have caused.
[[gnu::noinline]] void Realm::await_outbox(Session& session) {
  if (std::exchange(session.awaits_outbox, true)) return;
  session.peer.report_backlog([this, id = session.id](const policy::BacklogReport& /*report*/) {
    if (Session* waiting = find(id)) {
      waiting->awaits_outbox = false;
      on_outbox_news(*waiting);
    }
  });
}

void Realm::on_outbox_news(Session& session) {
  if (session.awaits_outbox || session.congested) return;
  if (std::exchange(session.answered_bytes, 0) > kMostAnsweredBytes) retry_held(session.id);
}

void Realm::shut_down() {
  shutting_down_ = true;
  for (Observer* observer : observers_) observer->on_shutdown();
  close_all(reason::kSystemShutdown, "the router is shutting down");
}

void Realm::retire() {
  retired_ = true;
  close_all(reason::kCloseRealm, "the router no longer serves this realm");
}

void Realm::reconfigure(Settings settings) {
  settings_ = std::move(settings);
  retired_ = false;
}

void Realm::close_all(std::string_view reason, const std::string& message) {
  std::vector<Session*> own;
  for (const auto& [id, session] : sessions_) {
    if (!session->remote) own.push_back(session.get());
  }
  for (Session* session : own) {
    const bool joined = session->state == Session::State::joined;
    close(*session, {joined ? Farewell::Kind::goodbye_after_drain : Farewell::Kind::abort,
                     std::string(reason), message});
  }
}

void Realm::close(Session& session, Farewell farewell) {
  if (session.state == Session::State::closed) return;
  if (session.state == Session::State::establishing && farewell.kind == Farewell::Kind::abort) {
    ++courier_.counters().refused_logins[farewell.reason];
  }
  session.outlet->close(std::move(farewell));
  if (!session.remote) end(session);
}

void Realm::federate(Federation& federation) {
  federation_ = &federation;
  broker_.federate(federation);
  dealer_.registry().derive_ids_from_names();
}

Session* Realm::admit_remote(SessionId id, policy::Peer& peer, Identity identity,
                             const ClientFeatures& features) {
  if (sessions_.contains(id)) return nullptr;
  Session& session = *(sessions_[id] = std::make_unique<Session>(id, peer));
  session.remote = true;
  session.identity = std::move(identity);
  session.features = features;
  session.state = Session::State::joined;
  if (doorkeeper_ != nullptr) doorkeeper_->vouch_for(session);
  for (Observer* observer : observers_) observer->on_join(session);
  return &session;
}

void Realm::remove_stand_in(Session& session) {
  release_paced_senders(session);
  stand_ins_.erase(session.id);
}

Session* Realm::find(SessionId id) {
  Session* session = find_any(id);
  return session != nullptr && session->state == Session::State::joined ? session : nullptr;
}

std::vector<Session*> Realm::sessions() {
  std::vector<Session*> joined;
  joined.reserve(sessions_.size());
  for (const auto& [id, session] : sessions_) {
    if (session->state == Session::State::joined) joined.push_back(session.get());
  }
  return joined;
}

Session* Realm::find_any(SessionId id) {
  const auto found = sessions_.find(id);
  return found == sessions_.end() ? nullptr : found->second.get();
}

[[gnu::noinline]] void Realm::establish(Session& session, const wamp::Message& message) {
  if (doorkeeper_ != nullptr) return doorkeeper_->receive(session, message);
  const auto* hello = std::get_if<wamp::Hello>(&message);
  if (hello == nullptr) return abort(session.id, expected_hello(message));
  if (const auto refusal = check_hello(hello->details)) return abort(session.id, *refusal);
  session.identity = anonymous_identity(session, hello->details);
  admit(session, hello->details);
}

void Realm::admit(Session& session, const Value& hello) {
  before_change(session);
  if (const auto refusal = welcome(session, hello, settings_, courier_)) {
    return abort(session.id, *refusal);
  }
  session.state = Session::State::joined;
  spdlog::debug("realm {}: session {} joined from {}", settings_.name, number(session.id),
                session.peer.info().address);
  for (Observer* observer : observers_) observer->on_join(session);
}

// The one way out for every session.
void Realm::end(Session& session) {
  const bool had_joined =
      std::exchange(session.state, Session::State::closed) == Session::State::joined;
  last_heard_ = nullptr;
  departed_.push_back(std::move(sessions_.extract(session.id).mapped()));
  if (!had_joined) {
    if (doorkeeper_ != nullptr) doorkeeper_->forget(session);
    return;
  }

  release_paced_senders(session);
  dealer_.remove(session);
  broker_.remove(session);
  spdlog::debug("realm {}: session {} left", settings_.name, number(session.id));
  for (Observer* observer : observers_) observer->on_leave(session);
}

void Realm::release_paced_senders(Session& session) {
  for (const SessionId id : std::exchange(session.paced_senders, {})) {
    if (Session* sender = find_any(id)) sender->resume();
    if (const auto link = stand_ins_.find(id); link != stand_ins_.end()) link->second->resume();
  }
}

}  // namespace spillway::realm
