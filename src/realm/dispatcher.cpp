// Checks each message against the protocol and the gates, and hands it to whoever handles it.
#include "policy/log.hpp"
#include "realm/forwarded_options.hpp"
#include "realm/realm.hpp"
#include "wamp/options.hpp"

namespace spillway::realm {
namespace {

[[gnu::cold, gnu::noinline]] Refusal refusal_of_reserved(std::string_view uri) {
  return {error::kInvalidUri, quote(uri) + " is reserved: wamp. and spillway. are the router's"};
}

}  // namespace

// Visits one message of a session that has joined.
class Realm::Dispatcher {
 public:
  Dispatcher(Realm& realm, Session& session) : realm_(realm), session_(session) {}

  bool must_wait() const { return must_wait_; }

  [[gnu::noinline]] void visit(const wamp::Message& message) { std::visit(*this, message); }

  void operator()(const wamp::Publish& request) {
    if (uses_passthru(request.options) && !session_.features.publisher_passthru) {
      return violation(passthru_not_announced("PUBLISH"));
    }
    if (!admits(request, Action::publish, request.topic)) return;
    if (const auto refusal = realm_.broker_.publish(session_, request, must_disclose_)) {
      refuse(request, *refusal);
    }
  }

  void operator()(const wamp::Subscribe& request) {
    if (const auto match = admits_pattern(request, Action::subscribe, request.topic)) {
      realm_.before_change(session_);
      realm_.broker_.subscribe(session_, request, *match);
    }
  }

  void operator()(const wamp::Unsubscribe& request) {
    if (!in_sequence(request.request)) return;
    realm_.before_change(session_);
    realm_.broker_.unsubscribe(session_, request);
  }

  void operator()(const wamp::Register& request) {
    if (const auto match = admits_pattern(request, Action::register_, request.procedure)) {
      realm_.before_change(session_);
      const auto refusal = realm_.dealer_.registry().enrol(session_, request, *match);
      if (refusal) refuse(request, *refusal);
    }
  }

  void operator()(const wamp::Unregister& request) {
    if (!in_sequence(request.request)) return;
    realm_.before_change(session_);
    realm_.dealer_.registry().withdraw(session_, request);
  }

  void operator()(const wamp::Call& request) {
    if (realm_.dealer_.continue_call(session_, request)) return;
    if (!admits(request, Action::call, request.procedure)) return;
    if (!wamp::is_reserved(request.procedure)) {
      return check(realm_.dealer_.call(session_, request, must_disclose_));
    }
    must_wait_ = !realm_.procedures_.call(realm_, session_, request);
  }

  void operator()(const wamp::Cancel& request) { realm_.dealer_.cancel(session_, request); }

  void operator()(const wamp::Yield& answer) {
    if (!is_relayed(answer)) check(realm_.dealer_.yield(session_, answer));
  }

  void operator()(const wamp::Error& answer) {
    if (answer.request_type != wamp::Invocation::kType) {
      return violation("a client's ERROR can answer only an INVOCATION");
    }
    if (!is_relayed(answer)) check(realm_.dealer_.fail(session_, answer));
  }

  void operator()(const wamp::Goodbye& /*goodbye*/) {
    realm_.close(session_, {policy::Farewell::Kind::goodbye, std::string(reason::kGoodbyeAndOut)});
  }

  // An ABORT is never answered.
  void operator()(const wamp::Abort& /*abort*/) {
    realm_.close(session_, {policy::Farewell::Kind::none});
  }

  template <class Message>
  void operator()(const Message& /*message*/) {
    violation(fmt::format("a client may not send {} in an established session",
                          wamp::name_of(Message::kType)));
  }

 private:
  [[gnu::cold, gnu::noinline]] void violation(std::string cause) {
    realm_.abort(session_.id, {error::kProtocolViolation, std::move(cause)});
  }

  void check(const std::optional<Failure>& failure) {
    if (failure) violation(failure->message);
  }

  template <class Answer>
  bool is_relayed(const Answer& answer) {
    return realm_.federation_ != nullptr &&
           realm_.federation_->relay_answer(session_, answer.request, answer);
  }

  bool in_sequence(RequestId request) {
    if (!realm_.settings_.sequential_ids) return true;
    session_.last_request = next_id(session_.last_request);
    if (request == session_.last_request) return true;
    violation(fmt::format("request id {} is out of sequence: expected {}", number(request),
                          number(session_.last_request)));
    return false;
  }

  template <class Request>
  bool obeys(const Request& request, const Decision& decision) {
    must_wait_ = std::holds_alternative<Later>(decision);
    if (must_wait_ || !in_sequence(request.request)) return false;
    if (const auto* refusal = std::get_if<Refusal>(&decision)) {
      refuse(request, *refusal);
      return false;
    }
    must_disclose_ = std::get<Allow>(decision).disclose;
    return true;
  }

  template <class Request>
  [[gnu::cold, gnu::noinline]] void refuse(const Request& request, const Refusal& refusal) {
    if (Request::kType == wamp::Publish::kType) {
      ++realm_.courier_.counters().refused_publications[std::string(refusal.uri)];
    }
    if (Request::kType != wamp::Publish::kType || wamp::is_set(request.options, "acknowledge")) {
      realm_.courier_.refuse(session_, Request::kType, request.request, refusal);
    } else if (session_.unanswered_refusals++ == 0) {
      spdlog::warn("realm {}: refused a publication of session {}, which asked for no answer: {}",
                   realm_.settings_.name, number(session_.id), refusal.message);
    }
  }

  template <class Request>
  bool admits(const Request& request, Action action, std::string_view uri,
              wamp::Match match = wamp::Match::exact) {
    return obeys(request, realm_.permit(session_, {action, uri, match, request.options}));
  }

  template <class Request>
  std::optional<wamp::Match> admits_pattern(const Request& request, Action action,
                                            std::string_view pattern) {
    const auto match = wamp::match_of(request.options);
    if (match && admits(request, action, pattern, *match)) return *match;
    if (!match) obeys(request, Refusal{error::kInvalidArgument, match.error().message});
    return std::nullopt;
  }

  Realm& realm_;
  Session& session_;
  bool must_wait_ = false;
  bool must_disclose_ = false;
};

// A publication's whole way to the encoder is inlined here, as the calls would cost as much as the
// work. What is rare is marked noinline.
[[gnu::flatten]] bool Realm::dispatch(Session& session, wamp::Message& message) {
  if (session.state == Session::State::establishing) [[unlikely]] {
    establish(session, message);
    return true;
  }
  if (session.answered_bytes > kMostAnsweredBytes) [[unlikely]] {
    await_outbox(session);
    return false;
  }
  Dispatcher dispatcher(*this, session);
  const RequestId last_request = session.last_request;
  courier_.set_sender(&session);
  if (const auto* publish = std::get_if<wamp::Publish>(&message)) [[likely]] {
    dispatcher(*publish);
  } else {
    dispatcher.visit(message);
  }
  courier_.set_sender(nullptr);
  if (dispatcher.must_wait()) session.last_request = last_request;
  return !dispatcher.must_wait();
}

Decision Realm::permit(Session& session, const Attempt& attempt) {
  if (const auto failure = wamp::check_uri(attempt.uri, uri_rules(), attempt.match)) [[unlikely]] {
    return Refusal{error::kInvalidUri, failure->message};
  }
  const bool provides = attempt.action == Action::publish || attempt.action == Action::register_;
  if (provides && wamp::is_reserved(attempt.uri)) {
    return refusal_of_reserved(attempt.uri);
  }
  Allow allow;
  for (Gate* gate : gates_) {
    Decision decision = gate->check(session, attempt);
    if (!std::holds_alternative<Allow>(decision)) return decision;
    allow.disclose = allow.disclose || std::get<Allow>(decision).disclose;
  }
  return allow;
}

}  // namespace spillway::realm
