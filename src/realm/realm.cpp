#include "realm/realm.hpp"

#include "base/log.hpp"
#include "realm/login_extra.hpp"
#include "realm/welcome.hpp"
#include "wamp/messages/random_id.hpp"

namespace spillway::realm {

using policy::CloseRequest;

namespace {

constexpr const char* kShuttingDown = "the router is shutting down";

bool has_close_codes(const Session& session) {
  return session.peer.info().transport == "websocket";
}

// How a shutdown turns a client away depends on its HELLO, which is already on its way.
bool must_hear_hello(const Session& session) {
  return !session.has_spoken && session.state == Session::State::establishing &&
         has_close_codes(session);
}

// Whether the router ends the session for a cause that will pass.
bool is_temporary(const CloseRequest& request) {
  if (request.kind == CloseRequest::Kind::goodbye) return false;  // a kill may give any reason
  return request.reason == reason::kSystemShutdown || request.reason == error::kUnavailable ||
         request.reason == error::kTooManyFailures;
}

SessionEnd end_for(const CloseRequest& request) {
  if (request.parks) return SessionEnd::resumable;
  return request.by_client ? SessionEnd::goodbye : SessionEnd::closed;
}

}  // namespace

Realm::Realm(Settings settings, const policy::Limits& limits, Timers& timers)
    : settings_(std::move(settings)), limits_(limits), timers_(timers) {}

Session& Realm::add_session(policy::Peer& peer) {
  thread_checker_.check();
  auto id = wamp::random_id<SessionId>();
  while (sessions_.contains(id)) id = wamp::random_id<SessionId>();
  return *(sessions_[id] = std::make_unique<Session>(id, peer));
}

SessionId Realm::open(policy::Peer& peer, const std::optional<SlowClientPolicy>& host_policy) {
  Session& session = add_session(peer);
  const SessionId id = session.id;
  session.base_policy = host_policy.value_or(settings_.slow_client);
  session.policy_set_by_host = host_policy.has_value();
  if (retired_) abort(id, no_such_realm(settings_.name));
  if (shutting_down_ && !must_hear_hello(session))
    abort(id, {reason::kSystemShutdown, kShuttingDown});
  return id;
}

void Realm::receive(SessionId id, wamp::Message& message) {
  thread_checker_.check();
  closed_sessions_.clear();
  if (cached_session_ == nullptr || cached_session_->id != id) cached_session_ = find_any(id);
  if (cached_session_ == nullptr) return;
  Session& session = *cached_session_;
  if (session.deferred.empty()) {
    if (dispatch(session, message)) return;
    session.pause();
  }
  session.deferred.emplace_back(std::move(message));
}

void Realm::retry_deferred(SessionId id) {
  Session* session = find(id);
  if (session == nullptr || session->deferred.empty()) return;
  while (!session->deferred.empty()) {
    if (!dispatch(*session, session->deferred.front().get())) return;
    if (session->state == Session::State::closed) return;
    session->deferred.pop_front();
    ++session->deferred_dispatched;
  }
  session->resume();
}

void Realm::abort(SessionId id, const WampError& refusal) {
  Session* session = find_any(id);
  if (session == nullptr) return;
  // The history logs the end of a session that has joined.
  if (session->state != Session::State::joined) {
    log_.info(*session, "was aborted: {}: {}", refusal.uri, refusal.message);
  }
  close(*session, {CloseRequest::Kind::abort, std::string(refusal.uri), refusal.message});
}

void Realm::on_disconnect(SessionId id, std::string_view cause) {
  closed_sessions_.clear();
  Session* session = find_any(id);
  if (session == nullptr) return;
  // An HTTP client has no other way to leave.
  if (!session->remote && session->peer.info().transport == "http") {
    return end(*session, SessionEnd::resumable, {.reason = std::string(end_reason::kHttpEnded)});
  }
  end(*session, SessionEnd::resumable,
      {.reason = std::string(end_reason::kConnectionLost), .message = std::string(cause)});
}

void Realm::shut_down() {
  shutting_down_ = true;
  for (Observer* observer : observers_) observer->on_shutdown();
  close_all(reason::kSystemShutdown, kShuttingDown);
}

void Realm::retire() {
  retired_ = true;
  close_all(reason::kCloseRealm, "the router no longer serves this realm");
}

void Realm::reconfigure(Settings settings) {
  thread_checker_.check();
  settings_ = std::move(settings);
  retired_ = false;
}

void Realm::close_all(std::string_view reason, const std::string& message) {
  thread_checker_.check();
  std::vector<Session*> own;
  for (const auto& [id, session] : sessions_) {
    const bool stays = !retired_ && (session->parked || must_hear_hello(*session));
    if (!session->remote && !stays) own.push_back(session.get());
  }
  for (Session* session : own) {
    const bool joined = session->state == Session::State::joined;
    close(*session, {joined ? CloseRequest::Kind::goodbye_after_drain : CloseRequest::Kind::abort,
                     std::string(reason), message, 0, !retired_ && session->resumable != nullptr});
  }
}

void Realm::close(Session& session, CloseRequest close_request, std::string_view counted_as) {
  thread_checker_.check();
  if (session.state == Session::State::closed) return;
  if (session.state == Session::State::establishing &&
      close_request.kind == CloseRequest::Kind::abort) {
    ++message_sender_.counters()
          .refused_logins[counted_as.empty() ? close_request.reason : std::string(counted_as)];
  }
  if (is_temporary(close_request) && reconnects_by_itself(session))
    close_request.omits_message = true;
  if (session.resumable != nullptr && !close_request.parks) {
    session.resumable->flush();
    close_request.dropped = session.resumable->report().undelivered();
  }
  const SessionEnd how = session.parked ? SessionEnd::closed : end_for(close_request);
  session.send_target->close(close_request);
  if (!session.remote) end(session, how, close_request);
}

bool Realm::reconnects_by_itself(const Session& session) const {
  const bool is_resumable =
      session.state == Session::State::joined ? session.resumable != nullptr : session.may_resume;
  return has_close_codes(session) && (is_resumable || settings_.reconnect_at_shutdown);
}

Session& Realm::add_parked(policy::Peer& peer, const Session& model, Resumable& resumable) {
  Session& parked = add_session(peer);
  parked.identity = model.identity;
  parked.claims = model.claims;
  parked.resumable = &resumable;
  parked.state = Session::State::joined;
  if (login_handler_ != nullptr) login_handler_->assign_remote_rights(parked);
  for (Observer* observer : observers_) observer->on_park(parked);
  return parked;
}

void Realm::remove_parked(Session& parked) {
  parked.resumable = nullptr;
  if (parked.state != Session::State::closed) end(parked, SessionEnd::closed, {});
}

bool Realm::is_private_topic(const Subscription& subscription) const {
  const auto found = procedures_.topics().find(subscription.pattern);
  return subscription.match == wamp::Match::exact && found != procedures_.topics().end() &&
         found->second != Scope::realm;
}

void Realm::set_cluster_hooks(ClusterHooks& cluster_hooks) {
  cluster_hooks_ = &cluster_hooks;
  broker_.set_cluster_hooks(cluster_hooks);
  dealer_.registry().derive_ids_from_names();
}

Session* Realm::admit_remote(SessionId id, policy::Peer& peer, Identity identity,
                             const ClientFeatures& features, Value authextra, Value used_claims) {
  thread_checker_.check();
  if (sessions_.contains(id)) return nullptr;
  Session& session = *(sessions_[id] = std::make_unique<Session>(id, peer));
  session.remote = true;
  session.joined_at = timers_.now();
  session.identity = std::move(identity);
  session.features = features;
  session.authextra = std::move(authextra);
  session.used_claims = std::move(used_claims);
  session.state = Session::State::joined;
  if (login_handler_ != nullptr) login_handler_->assign_remote_rights(session);
  for (Observer* observer : observers_) {
    session.parked ? observer->on_park(session) : observer->on_join(session);
  }
  return &session;
}

void Realm::update_remote(Session& session, Identity identity) {
  session.identity = std::move(identity);
  if (login_handler_ != nullptr) login_handler_->assign_remote_rights(session);
}

void Realm::remove_link_session(Session& session) {
  resume_throttled_sources(session);
  link_sessions_.erase(session.id);
}

Session* Realm::find(SessionId id) {
  Session* session = find_any(id);
  return session != nullptr && session->state == Session::State::joined ? session : nullptr;
}

Session* Realm::find_establishing(SessionId id) {
  Session* session = find_any(id);
  return session != nullptr && session->state == Session::State::establishing ? session : nullptr;
}

std::vector<Session*> Realm::joined(bool parked) {
  thread_checker_.check();
  std::vector<Session*> found;
  for (const auto& [id, session] : sessions_) {
    if (session->state == Session::State::joined && session->parked == parked) {
      found.push_back(session.get());
    }
  }
  return found;
}

Session* Realm::find_any(SessionId id) {
  thread_checker_.check();
  const auto found = sessions_.find(id);
  return found == sessions_.end() ? nullptr : found->second.get();
}

[[gnu::noinline]] void Realm::establish(Session& session, const wamp::Message& message) {
  const auto* hello = std::get_if<wamp::Hello>(&message);
  if (!std::exchange(session.has_spoken, true) && hello != nullptr && resume_hooks_ != nullptr) {
    session.may_resume = resume_hooks_->may_resume(session, hello->details);
  }
  if (shutting_down_) return abort(session.id, {reason::kSystemShutdown, kShuttingDown});
  if (login_handler_ != nullptr) return login_handler_->receive(session, message);
  if (hello == nullptr) return abort(session.id, expected_hello(message));
  if (const auto refusal = check_hello(hello->details)) return abort(session.id, *refusal);
  session.identity = anonymous_identity(session, hello->details);
  if (const auto refusal = set_extra_from_hello(session, hello->details)) {
    return abort(session.id, *refusal);
  }
  admit(session, hello->details);
}

void Realm::admit(Session& session, const Value& hello) {
  if (resume_hooks_ != nullptr) return resume_hooks_->admit(session, hello);
  if (send_welcome(session, hello)) announce(session);
}

bool Realm::send_welcome(Session& session, const Value& hello, std::optional<bool> resumed) {
  before_change(session);
  auto refusal = login_handler_ != nullptr ? login_handler_->check_join(session) : std::nullopt;
  if (!refusal) refusal = welcome(session, hello, settings_, message_sender_, resumed);
  if (refusal) abort(session.id, *refusal);
  return !refusal;
}

void Realm::announce(Session& session) {
  session.state = Session::State::joined;
  session.joined_at = timers_.now();
  log_.debug(session, "joined");
  for (Observer* observer : observers_) observer->on_join(session);
}

// Every session ends here, whatever the cause.
void Realm::end(Session& session, SessionEnd how, const CloseRequest& why) {
  const bool had_joined =
      std::exchange(session.state, Session::State::closed) == Session::State::joined;
  cached_session_ = nullptr;
  closed_sessions_.push_back(std::move(sessions_.extract(session.id).mapped()));
  if (!had_joined) {
    if (login_handler_ != nullptr) login_handler_->end_login(session);
    return;
  }

  if (!session.remote && !session.parked) {
    history_.record_end(session, why, how == SessionEnd::resumable && session.resumable != nullptr);
  }
  resume_throttled_sources(session);
  if (session.resumable != nullptr) session.resumable->on_end(session, how);
  dealer_.remove(session);
  broker_.remove(session);
  if (session.parked) {
    for (Observer* observer : observers_) observer->on_unpark(session);
    return;
  }
  for (Observer* observer : observers_) observer->on_leave(session);
}

void Realm::resume_throttled_sources(Session& session) {
  for (const SessionId id : std::exchange(session.throttled_sources, {})) {
    if (Session* sender = find_any(id)) sender->resume();
    if (const auto link = link_sessions_.find(id); link != link_sessions_.end())
      link->second->resume();
  }
}

}  // namespace spillway::realm
