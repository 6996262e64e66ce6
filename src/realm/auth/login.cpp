// The guard's conversation with a client, from HELLO to the verdict.
#include "policy/auth/answers.hpp"
#include "policy/auth/crypto.hpp"
#include "policy/log.hpp"
#include "realm/auth/guard.hpp"
#include "realm/welcome.hpp"
#include "wamp/options.hpp"

namespace spillway::realm::auth {
namespace {

using policy::Farewell;
using policy::auth::Claim;
using policy::auth::Method;

bool has_challenge(Method method) {
  return method == Method::ticket || method == Method::wampcra || method == Method::cryptosign;
}

bool connection_suits(Method method, const policy::PeerInfo& peer) {
  const policy::Credentials* shown = peer.credentials.get();
  if (method == Method::tls) return shown != nullptr && !shown->certificate_sha256.empty();
  return method != Method::unix_peer || (shown != nullptr && shown->uid);
}

// In the client's order. One that names none gets what its connection proves.
std::vector<Method> methods_offered(const Value& hello) {
  const Value& names = member(hello, "authmethods");
  if (!names.is_array() || names.empty())
    return {Method::tls, Method::unix_peer, Method::anonymous};
  std::vector<Method> methods;
  for (const Value& name : names) {
    if (!name.is_string()) continue;
    const auto method = policy::auth::method_named(name.get_ref<const std::string&>());
    if (method && std::ranges::find(methods, *method) == methods.end()) methods.push_back(*method);
  }
  return methods;
}

}  // namespace

void Guard::receive(Session& session, const wamp::Message& message) {
  const auto found = logins_.find(session.id);
  if (found == logins_.end()) {
    const auto* hello = std::get_if<wamp::Hello>(&message);
    if (hello == nullptr) return realm_.abort(session.id, expected_hello(message));
    return greet(session, hello->details);
  }
  if (std::holds_alternative<wamp::Abort>(message)) {
    return realm_.close(session, {Farewell::Kind::none});
  }
  const auto* answer = std::get_if<wamp::Authenticate>(&message);
  if (answer != nullptr && found->second.proof) return verify(found->second, answer->signature);
  realm_.abort(session.id, {error::kProtocolViolation,
                            fmt::format("a client may not send {} at this point of a login",
                                        wamp::name_of(wamp::type_of(message)))});
}

void Guard::forget(Session& session) {
  if (const auto node = logins_.extract(session.id)) advisors_.withdraw(node.mapped().question);
}

void Guard::greet(Session& session, const Value& hello) {
  if (const auto refusal = check_hello(hello)) return realm_.abort(session.id, *refusal);
  if (directory_->settings().admits_anyone() || session.peer.info().transport == "inprocess") {
    return admit_without_login(session, hello);
  }
  auto claim = choose_method(session, hello);
  if (!claim) {
    return realm_.abort(session.id, {error::kNoMatchingAuthMethod,
                                     "this realm needs a login, by a method that was not offered"});
  }

  const auto give_up = [this, id = session.id] {
    realm_.abort(id, {error::kAuthenticationFailed, "the login took longer than hello_timeout"});
  };
  Login& login = logins_.try_emplace(session.id, session, realm_.timers(), give_up).first->second;
  login.deadline.start(realm_.limits().hello_timeout);
  login.hello = hello;
  login.claim = std::move(*claim);
  if (turn_away_if_blocked(login)) return;

  login.candidate = directory_->find(login.claim, session.peer.info());
  const auto* authenticator = directory_->authenticator(login.claim.method);
  if (!login.candidate && authenticator != nullptr) login.authenticator = *authenticator;
  // An authenticator judges a ticket, so that comes first. For other methods it supplies the key.
  if (login.authenticator && login.claim.method != Method::ticket) return consult(login, {});
  has_challenge(login.claim.method) ? challenge(login) : conclude(login, "");
}

std::optional<Claim> Guard::choose_method(const Session& session, const Value& hello) const {
  const std::string key = wamp::text_at(member(hello, "authextra"), "pubkey");
  Claim claim{
      .authid = wamp::text_at(hello, "authid"),
      .public_key = policy::auth::canonical_hex(key, policy::auth::kPublicKeySize).value_or("")};
  // A method that will find no user is the last resort, so that the client is denied by it.
  std::optional<Claim> hopeless;
  for (const Method method : methods_offered(hello)) {
    claim.method = method;
    if (!connection_suits(method, session.peer.info())) continue;
    if (directory_->authenticator(method) != nullptr) return claim;
    if (!directory_->has_users_for(method)) continue;
    if (has_challenge(method) || directory_->find(claim, session.peer.info())) return claim;
    hopeless = claim;
  }
  return hopeless;
}

void Guard::consult(Login& login, std::optional<std::string_view> ticket) {
  const Value& authid = member(login.hello, "authid");
  Value details{{"session", login.session.id},
                {"authmethod", name_of(login.claim.method)},
                {"authid", authid},
                {"authrole", member(login.hello, "authrole")},
                {"authextra", member(login.hello, "authextra")},
                {"transport", describe_transport(login.session.peer.info())}};
  if (ticket) details["ticket"] = *ticket;
  const bool is_anonymous = login.claim.method == Method::anonymous;
  Value args =
      Value::array({realm_.settings().name,
                    is_anonymous ? Value(std::to_string(number(login.session.id))) : authid,
                    std::move(details)});
  login.question = advisors_.ask(login.authenticator->advisor, Subject::login, std::move(args),
                                 directory_->settings().advisor_timeout,
                                 std::bind_front(&Guard::on_answer, this, login.session.id));
}

void Guard::on_answer(SessionId id, const Answer& answer) {
  Login& login = logins_.at(id);
  if (!answer) {
    login.fault = "the authenticator: " + answer.error().cause;
    login.blameless = !answer.error().refused;
  } else if (auto principal = policy::auth::read_principal(
                 *answer, login.claim, realm_.settings().name, *login.authenticator)) {
    login.candidate = std::move(*principal);
    if (!example_salting_) example_salting_ = login.candidate->salting;
  } else {
    login.fault = "the authenticator's answer: " + principal.error().message;
  }
  const Method method = login.claim.method;
  has_challenge(method) && method != Method::ticket ? challenge(login) : conclude(login, "");
}

// A client that names nobody is challenged like any other.
void Guard::challenge(Login& login) {
  Session& session = login.session;
  std::optional<policy::auth::Salting> salting;
  if (login.claim.method == Method::wampcra) {
    salting = directory_->decoy_salting(login.claim.authid, example_salting_);
    if (login.candidate) salting = login.candidate->salting;
  }
  const auto& proof = login.proof.emplace(
      login.claim, session.id, salting,
      wamp::text_at(member(login.hello, "authextra"), "channel_binding"), session.peer.info());
  if (const auto refusal = realm_.courier().send(
          session, wamp::Challenge{name_of(login.claim.method), proof.challenge()})) {
    realm_.abort(session.id, *refusal);
  }
}

void Guard::verify(Login& login, std::string_view signature) {
  const auto proof = std::exchange(login.proof, std::nullopt);
  if (!login.authenticator || login.claim.method != Method::ticket) {
    return conclude(login, proof->check(login.candidate, signature));
  }
  if (!turn_away_if_blocked(login)) consult(login, signature);
}

bool Guard::turn_away_if_blocked(Login& login) {
  const policy::PeerInfo& peer = login.session.peer.info();
  if (!failures_.blocks(policy::auth::origin_of(peer), login.claim.authid, realm_.timers().now())) {
    return false;
  }
  spdlog::debug("realm {}: turned away {}", realm_.settings().name, peer.address);
  realm_.close(login.session, {Farewell::Kind::abort, std::string(error::kTooManyFailures),
                               "too many logins from this address have failed: try again later"});
  return true;
}

// Only the log gets the cause.
void Guard::deny(Login& login, std::string_view cause) {
  const policy::PeerInfo& peer = login.session.peer.info();
  const std::string origin = policy::auth::origin_of(peer);
  const Instant now = realm_.timers().now();
  if (!login.blameless) failures_.count(origin, login.claim.authid, now);
  spdlog::warn("realm {}: the {} login of {} from {} failed: {}{}", realm_.settings().name,
               name_of(login.claim.method), quote(login.claim.authid), peer.address, cause,
               failures_.blocks(origin, login.claim.authid, now) ? "; it must now wait" : "");
  realm_.close(login.session, {Farewell::Kind::abort, std::string(error::kAuthenticationDenied),
                               "the login was not accepted"});
}

}  // namespace spillway::realm::auth
