// AuthService's login exchange with a client: HELLO, CHALLENGE and AUTHENTICATE.
#include "auth/auth_service.hpp"
#include "auth/callout_results.hpp"
#include "base/crypto.hpp"
#include "base/log.hpp"
#include "realm/login_extra.hpp"
#include "realm/welcome.hpp"
#include "wamp/messages/options.hpp"

namespace spillway::auth {
namespace {

using policy::CloseRequest;

bool connection_suits(Method method, const policy::PeerInfo& peer) {
  const policy::Credentials* credentials = peer.credentials.get();
  if (method == Method::tls)
    return credentials != nullptr && !credentials->certificate_sha256.empty();
  return method != Method::unix_peer || (credentials != nullptr && credentials->uid);
}

// A token needs no authid.
std::string describe(const ClaimedIdentity& claim) {
  if (claim.authid.empty()) return fmt::format("the {} login", name_of(claim.method));
  return fmt::format("the {} login of {}", name_of(claim.method), quote(claim.authid));
}

// In the client's order. A client that lists none gets the methods that need no challenge.
std::vector<Method> methods_offered(const Value& hello) {
  const Value& names = wamp::member(hello, "authmethods");
  if (!names.is_array() || names.empty())
    return {Method::tls, Method::unix_peer, Method::anonymous};
  std::vector<Method> methods;
  for (const Value& name : names) {
    if (!name.is_string()) continue;
    const auto method = method_named(name.get_ref<const std::string&>());
    if (method && std::ranges::find(methods, *method) == methods.end()) methods.push_back(*method);
  }
  return methods;
}

// Roughly the heap memory behind a value. A small one may take a hundred times its encoded size.
std::size_t heap_size_of(const Value& value) {
  constexpr std::size_t kAllocation = 64;  // of a string, a list or a dictionary that is empty
  constexpr std::size_t kMapNode = 96;
  if (value.is_string()) return kAllocation + value.get_ref<const std::string&>().size();
  if (value.is_binary()) return kAllocation + value.get_binary().size();
  if (!value.is_structured()) return 0;
  std::size_t bytes = kAllocation;
  for (auto item = value.begin(); item != value.end(); ++item) {
    bytes +=
        heap_size_of(*item) + (value.is_object() ? kMapNode + item.key().size() : sizeof value);
  }
  return bytes;
}

}  // namespace

void AuthService::receive(realm::Session& session, const wamp::Message& message) {
  const auto found = logins_.find(session.id);
  if (found == logins_.end()) {
    const auto* hello = std::get_if<wamp::Hello>(&message);
    if (hello == nullptr) return realm_.abort(session.id, realm::expected_hello(message));
    return on_hello(session, hello->details);
  }
  if (std::holds_alternative<wamp::Abort>(message)) {
    return realm_.close(session, {.kind = CloseRequest::Kind::none, .by_client = true});
  }
  const auto* authenticate = std::get_if<wamp::Authenticate>(&message);
  if (authenticate != nullptr && found->second.challenge)
    return verify(found->second, authenticate->signature);
  realm_.abort(session.id, {realm::error::kProtocolViolation,
                            fmt::format("a client may not send {} at this point of a login",
                                        wamp::name_of(wamp::type_of(message)))});
}

void AuthService::end_login(realm::Session& session) {
  if (const auto node = logins_.extract(session.id))
    callouts_.cancel_callout(node.mapped().callout_id);
  on_leave(session);
}

void AuthService::on_hello(realm::Session& session, const Value& hello) {
  if (const auto refusal = realm::check_hello(hello)) return realm_.abort(session.id, *refusal);
  if (users_->settings().is_unrestricted() || session.peer.info().transport == "inprocess") {
    return admit_without_login(session, hello);
  }
  auto claim = choose_method(session, hello);
  if (!claim) {
    return realm_.abort(session.id, {realm::error::kNoMatchingAuthMethod,
                                     "this realm needs a login, by a method that was not offered"});
  }

  const auto on_timeout = std::bind_front(&AuthService::on_deadline, this, session.id);
  Login& login =
      logins_.try_emplace(session.id, session, realm_.timers(), on_timeout).first->second;
  login.deadline.start(realm_.limits().hello_timeout);
  login.claim = std::move(*claim);
  // Failures under HELLO's authid must not hold back the clients that will bring a token.
  const bool may_bring_token = takes_tokens(login.claim.method);
  login.failure_name = may_bring_token ? std::to_string(number(session.id)) : login.claim.authid;
  if (reject_if_rate_limited(login)) return;
  login.failure_name = login.claim.authid;
  login.hello = hello;
  charge(login, heap_size_of(hello));

  login.user = users_->find(login.claim, session.peer.info());
  const auto* authenticator = users_->authenticator(login.claim.method);
  if (!login.user && authenticator != nullptr) login.authenticator = *authenticator;
  // A dynamic authenticator verifies a ticket itself, so the challenge comes first. For the other
  // methods it is called first, to supply the key.
  if (login.authenticator && login.claim.method != Method::ticket)
    return call_authenticator(login, {});
  has_challenge(login.claim.method) ? send_challenge(login) : finish_login(login, "");
}

std::optional<ClaimedIdentity> AuthService::choose_method(const realm::Session& session,
                                                          const Value& hello) const {
  const std::string key = wamp::text_at(wamp::member(hello, "authextra"), "pubkey");
  ClaimedIdentity claim{
      .authid = wamp::text_at(hello, "authid"),
      .public_key = crypto::canonical_hex(key, crypto::kEd25519KeySize).value_or("")};
  // A method that matches no user is the last resort, so that the client gets authentication_denied
  // rather than no_matching_auth_method.
  std::optional<ClaimedIdentity> fallback;
  for (const Method method : methods_offered(hello)) {
    claim.method = method;
    if (!connection_suits(method, session.peer.info())) continue;
    if (users_->authenticator(method) != nullptr || takes_tokens(method)) return claim;
    if (!users_->has_users_for(method)) continue;
    if (has_challenge(method) || users_->find(claim, session.peer.info())) return claim;
    fallback = claim;
  }
  return fallback;
}

void AuthService::call_authenticator(Login& login, std::optional<std::string_view> ticket) {
  const Value& authid = wamp::member(login.hello, "authid");
  Value details{{"session", login.session.id},
                {"authmethod", name_of(login.claim.method)},
                {"authid", authid},
                {"authrole", wamp::member(login.hello, "authrole")},
                {"authextra", realm::extra_without_resume(login.hello)},
                {"transport", describe_transport(login.session.peer.info())}};
  if (ticket) details["ticket"] = *ticket;
  const bool is_anonymous = login.claim.method == Method::anonymous;
  Value args =
      Value::array({realm_.settings().name,
                    is_anonymous ? Value(std::to_string(number(login.session.id))) : authid,
                    std::move(details)});
  charge(login, heap_size_of(args));
  login.callout_id =
      callouts_.start_callout(login.authenticator->callout, CalloutKind::login, std::move(args),
                              users_->settings().callout_timeout,
                              std::bind_front(&AuthService::on_result, this, login.session.id));
}

void AuthService::on_result(SessionId id, const CalloutResult& result) {
  Login& login = logins_.at(id);
  login.callout_id = {};
  if (!result) {
    login.failure_cause = "the authenticator: " + result.error().cause;
    login.unavailable = !result.error().refused;
    if (login.authenticator->forward_errors) login.forwarded = result.error().raised;
  } else if (auto principal = read_principal(*result, login.claim, realm_.settings().name,
                                             *login.authenticator)) {
    login.user = std::move(*principal);
    if (!example_salting_) example_salting_ = login.user->salting;
  } else {
    login.failure_cause = "the authenticator's answer: " + principal.error().message;
  }
  const Method method = login.claim.method;
  has_challenge(method) && method != Method::ticket ? send_challenge(login)
                                                    : finish_login(login, "");
}

// An unknown user is challenged too, so that a client cannot tell which users exist.
void AuthService::send_challenge(Login& login) {
  realm::Session& session = login.session;
  std::optional<crypto::Salting> salting;
  if (login.claim.method == Method::wampcra) {
    salting = users_->decoy_salting(login.claim.authid, example_salting_);
    if (login.user) salting = login.user->salting;
  }
  const auto& challenge = login.challenge.emplace(
      login.claim, session.id, salting,
      wamp::text_at(wamp::member(login.hello, "authextra"), "channel_binding"),
      session.peer.info());
  if (const auto refusal = realm_.message_sender().send(
          session, wamp::Challenge{name_of(login.claim.method), challenge.extra()})) {
    realm_.abort(session.id, *refusal);
  }
}

void AuthService::verify(Login& login, std::string_view signature) {
  const auto challenge = std::exchange(login.challenge, std::nullopt);
  if (!login.user && takes_tokens(login.claim.method)) return check_token(login, signature);
  if (!login.authenticator || login.claim.method != Method::ticket) {
    return finish_login(login, challenge->check(login.user, signature));
  }
  if (!reject_if_rate_limited(login)) call_authenticator(login, signature);
}

bool AuthService::reject_if_rate_limited(Login& login) {
  const policy::PeerInfo& peer = login.session.peer.info();
  if (!failures_.is_blocked(client_origin(peer), login.failure_name, realm_.timers().now())) {
    return false;
  }
  spdlog::debug("realm {}: turned away {}", realm_.settings().name, peer.address);
  realm_.close(login.session,
               {CloseRequest::Kind::abort, std::string(realm::error::kTooManyFailures),
                "too many logins from this address have failed: try again later"});
  return true;
}

void AuthService::charge(Login& login, std::size_t bytes) {
  if (!memory_) return;
  if (!login.memory) {
    login.memory.emplace(*memory_,
                         std::bind_front(&AuthService::on_login_evicted, this, login.session.id));
  }
  login.memory->resize(login.bytes += bytes);
}

void AuthService::on_login_evicted(SessionId id) {
  realm::Session& session = logins_.at(id).session;
  const std::string cause = memory_->budget.refusal();
  unchecked_log_.warn(fmt::format("realm {}: refused {}: {}", realm_.settings().name,
                                  session.peer.info().address, cause));
  realm_.close(session,
               {CloseRequest::Kind::abort, std::string(realm::error::kUnavailable), cause});
}

void AuthService::on_deadline(SessionId id) {
  Login& login = logins_.at(id);
  if (login.has_token || login.callout_id != RequestId{}) {
    login.failure_cause = login.has_token
                              ? "its token: it was not checked within hello_timeout"
                              : "the authenticator: it did not answer within hello_timeout";
    return ask_to_retry(login);
  }
  realm_.abort(id,
               {realm::error::kAuthenticationFailed, "the login took longer than hello_timeout"});
}

// The cause is logged, and never sent to the client.
void AuthService::deny(Login& login, std::string_view cause) {
  const policy::PeerInfo& peer = login.session.peer.info();
  const std::string origin = client_origin(peer);
  const Instant now = realm_.timers().now();
  failures_.count(origin, login.failure_name, now, login.counts_for_origin);
  spdlog::warn("realm {}: {} from {} failed: {}{}", realm_.settings().name, describe(login.claim),
               peer.address, cause,
               failures_.is_blocked(origin, login.failure_name, now) ? "; it must now wait" : "");
  RaisedError client_error = login.forwarded.value_or(
      RaisedError{std::string(realm::error::kAuthenticationDenied), "the login was not accepted"});
  // An authenticator's URIs would add labels to the metrics without bound.
  realm_.close(
      login.session,
      {CloseRequest::Kind::abort, std::move(client_error.uri), std::move(client_error.message)},
      realm::error::kAuthenticationDenied);
}

// The credentials were never checked, so this does not count as a failed login.
void AuthService::ask_to_retry(Login& login) {
  unchecked_log_.warn(fmt::format("realm {}: {} from {} could not be checked: {}",
                                  realm_.settings().name, describe(login.claim),
                                  login.session.peer.info().address, login.failure_cause));
  realm_.close(login.session,
               {CloseRequest::Kind::abort, std::string(realm::error::kUnavailable),
                login.has_token ? "the token cannot be checked now: try again later"
                                : "the authenticator is not available: try again later"});
}

}  // namespace spillway::auth
