// Checks each incoming message against the protocol and the request filters, then passes it to the
// broker, the dealer or the procedure table.
#include "base/log.hpp"
#include "realm/forwarded_options.hpp"
#include "realm/realm.hpp"
#include "wamp/messages/options.hpp"

namespace spillway::realm {
namespace {

[[gnu::cold, gnu::noinline]] WampError reserved_uri_error(std::string_view uri) {
  return {error::kInvalidUri, quote(uri) + " is reserved: wamp. and spillway. are the router's"};
}

const Value& options_of(const auto& request) { return request.options; }
const Value& options_of(const wamp::Publish& request) { return request.all_options(); }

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
    if (!authorize(request, Action::publish, request.topic)) return;
    if (const auto refusal = realm_.broker_.publish(session_, request, must_disclose_)) {
      refuse(request, *refusal);
    }
  }

  void operator()(const wamp::Subscribe& request) {
    if (const auto match = authorize_pattern(request, Action::subscribe, request.topic)) {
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
    if (const auto match = authorize_pattern(request, Action::register_, request.procedure)) {
      realm_.before_change(session_);
      const auto refusal = realm_.dealer_.registry().register_procedure(session_, request, *match);
      if (refusal) refuse(request, *refusal);
    }
  }

  void operator()(const wamp::Unregister& request) {
    if (!in_sequence(request.request)) return;
    realm_.before_change(session_);
    realm_.dealer_.registry().unregister_procedure(session_, request);
  }

  void operator()(const wamp::Call& request) {
    if (realm_.dealer_.continue_call(session_, request)) return;
    if (!authorize(request, Action::call, request.procedure)) return;
    if (!wamp::is_reserved(request.procedure)) {
      return check(realm_.dealer_.call(session_, request, must_disclose_));
    }
    if (const auto refusal = check_call_options(request.options)) return refuse(request, *refusal);
    must_wait_ = !realm_.procedures_.call(realm_, session_, request);
  }

  void operator()(const wamp::Cancel& request) { realm_.dealer_.cancel(session_, request); }

  void operator()(const wamp::Yield& response) {
    if (!relay_to_other_node(response)) check(realm_.dealer_.yield(session_, response));
  }

  void operator()(const wamp::Error& response) {
    if (response.request_type != wamp::Invocation::kType) {
      return violation("a client's ERROR can answer only an INVOCATION");
    }
    if (!relay_to_other_node(response)) check(realm_.dealer_.fail(session_, response));
  }

  void operator()(const wamp::Goodbye& /*goodbye*/) {
    realm_.close(session_, {.reason = std::string(reason::kGoodbyeAndOut), .by_client = true});
  }

  // An ABORT is never answered.
  void operator()(const wamp::Abort& /*abort*/) {
    realm_.close(session_, {.kind = policy::CloseRequest::Kind::none, .by_client = true});
  }

  void operator()(const wamp::Unreadable& message) {
    const WampError refusal{error::kInvalidArgument, std::string(message.cause)};
    switch (message.type) {
      case wamp::Publish::kType:
        return void(apply_decision(wamp::Publish{message.request, message.options}, refusal));
      case wamp::Subscribe::kType:
        return void(apply_decision(wamp::Subscribe{message.request}, refusal));
      case wamp::Register::kType:
        return void(apply_decision(wamp::Register{message.request}, refusal));
      case wamp::Call::kType:
        return refuse_call({message.request, message.options}, refusal);
      default:
        return fail_call(message);
    }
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

  void refuse_call(const wamp::Call& request, const WampError& refusal) {
    if (realm_.dealer_.continue_call(session_, request, &refusal)) return;
    apply_decision(request, refusal);
    if (session_.state == Session::State::joined && wamp::is_set(request.options, "progress")) {
      realm_.dealer_.discard_further_parts(session_, request.request);
    }
  }

  // The caller gets an error, as if the callee had failed.
  void fail_call(const wamp::Unreadable& response) {
    const std::string cause = fmt::format("the callee's answer is unreadable: {}", response.cause);
    const auto payload = wamp::OwnedPayload::from(Value::array({cause})).value();
    (*this)(wamp::Error{
        wamp::Invocation::kType, response.request, {}, error::kUnrepresentable, payload.view()});
    if (wamp::is_set(response.options, "progress") && session_.features.call_canceling) {
      realm_.message_sender_.send(session_,
                                  wamp::Interrupt{response.request, {{"mode", "killnowait"}}});
    }
  }

  template <class Response>
  bool relay_to_other_node(const Response& response) {
    return realm_.cluster_hooks_ != nullptr &&
           realm_.cluster_hooks_->relay_response(session_, response.request, response);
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
  bool apply_decision(const Request& request, const Decision& decision) {
    must_wait_ = std::holds_alternative<Defer>(decision);
    if (must_wait_ || !in_sequence(request.request)) return false;
    if (const auto* refusal = std::get_if<WampError>(&decision)) {
      refuse(request, *refusal);
      return false;
    }
    must_disclose_ = std::get<Allow>(decision).disclose;
    return true;
  }

  template <class Request>
  [[gnu::cold, gnu::noinline]] void refuse(const Request& request, const WampError& refusal) {
    if (Request::kType == wamp::Publish::kType) {
      ++realm_.message_sender_.counters().refused_publications[std::string(refusal.uri)];
    }
    if (Request::kType != wamp::Publish::kType ||
        wamp::is_set(options_of(request), "acknowledge")) {
      realm_.message_sender_.refuse(session_, Request::kType, request.request, refusal);
    } else if (session_.unreported_errors++ == 0) {
      realm_.log_.warn(session_, "was refused a publication, which asked for no answer: {}",
                       refusal.message);
    }
  }

  template <class Request>
  bool authorize(const Request& request, Action action, std::string_view uri,
                 wamp::Match match = wamp::Match::exact) {
    return apply_decision(request,
                          realm_.permit(session_, {action, uri, match, options_of(request)}));
  }

  template <class Request>
  std::optional<wamp::Match> authorize_pattern(const Request& request, Action action,
                                               std::string_view pattern) {
    const auto match = wamp::match_of(request.options);
    if (match && authorize(request, action, pattern, *match)) return *match;
    if (!match) apply_decision(request, WampError{error::kInvalidArgument, match.error().message});
    return std::nullopt;
  }

  Realm& realm_;
  Session& session_;
  bool must_wait_ = false;
  bool must_disclose_ = false;
};

// The whole PUBLISH path down to the encoder is inlined here, because the function calls would cost
// as much as the work. Rare paths are marked noinline.
[[gnu::flatten]] bool Realm::dispatch(Session& session, wamp::Message& message) {
  if (session.state == Session::State::establishing) [[unlikely]] {
    if (session.awaits_welcome) return false;
    establish(session, message);
    return true;
  }
  if (session.awaits_task) [[unlikely]]
    return false;
  if (session.response_bytes > kMaxResponseBytes) [[unlikely]] {
    await_outbox(session);
    return false;
  }
  Dispatcher dispatcher(*this, session);
  const RequestId last_request = session.last_request;
  message_sender_.set_source(&session);
  if (const auto* publish = std::get_if<wamp::Publish>(&message)) [[likely]] {
    dispatcher(*publish);
  } else {
    dispatcher.visit(message);
  }
  message_sender_.set_source(nullptr);
  if (dispatcher.must_wait()) session.last_request = last_request;
  return !dispatcher.must_wait();
}

Decision Realm::permit(Session& session, const AccessRequest& request) {
  if (const auto failure = wamp::check_uri(request.uri, uri_rules(), request.match)) [[unlikely]] {
    return WampError{error::kInvalidUri, failure->message};
  }
  const bool provides = request.action == Action::publish || request.action == Action::register_;
  if (provides && wamp::is_reserved(request.uri)) {
    return reserved_uri_error(request.uri);
  }
  Allow allow;
  for (RequestFilter* filter : filters_) {
    Decision decision = filter->check(session, request);
    if (!std::holds_alternative<Allow>(decision)) return decision;
    allow.disclose = allow.disclose || std::get<Allow>(decision).disclose;
  }
  return allow;
}

}  // namespace spillway::realm
