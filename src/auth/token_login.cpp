// AuthService's use of tokens: at a login, in spillway.session.refresh, and after a reload.
#include "auth/auth_service.hpp"
#include "base/crypto.hpp"
#include "base/log.hpp"
#include "realm/welcome.hpp"

namespace spillway::auth {
namespace {

constexpr const char* kTooManyTokens = "too many tokens are waiting to be checked";

}  // namespace

void AuthService::enable_tokens(TokenServices& services) {
  tokens_.emplace(realm_.settings().name, realm_.timers(), services);
  realm_.add_observer(*this);
  realm_.procedures().add({"spillway.session.refresh",
                           realm::Scope::own_session,
                           {realm::required("token", realm::Parameter::Type::text)},
                           std::bind_front(&AuthService::refresh, this)});
}

void AuthService::start_tokens() {
  if (tokens_) tokens_->configure(users_->settings());
}

void AuthService::stop_tokens() {
  if (tokens_) tokens_->stop_fetching();
}

bool AuthService::takes_tokens(Method method) const {
  return method == Method::ticket && tokens_ && !users_->settings().issuers.empty();
}

void AuthService::on_leave(realm::Session& session) {
  if (tokens_) tokens_->cancel(session.id);
  expiry_.remove(session.id);
}

void AuthService::check_token(Login& login, std::string_view token) {
  // Tokens need no authid, so under that name one bad token would lock out a whole office.
  login.failure_name = crypto::sha256(token);
  if (reject_if_rate_limited(login)) return;
  login.has_token = true;
  const SessionId id = login.session.id;
  if (tokens_->verify(id, std::string(token), std::bind_front(&AuthService::on_token, this, id)))
    return;
  login.failure_cause = kTooManyTokens;
  ask_to_retry(login);
}

void AuthService::on_token(SessionId id, std::string_view token, TokenResult result) {
  using Kind = TokenRefusal::Kind;
  Login& login = logins_.at(id);
  if (result) {
    // Its signature is good, so whatever fails from here on is no guess.
    login.counts_for_origin = false;
    realm::Session& session = login.session;
    session.identity = {std::move(result->authid), std::move(result->role),
                        std::string(name_of(Method::ticket)), std::string(kTokenProvider)};
    session.claims = std::move(result->claims);
    session.credential_digest = std::move(result->key_digest);
    return admit(login, result->lifetime);
  }
  const TokenRefusal& refusal = result.error();
  login.failure_cause = "its token: " + refusal.cause;
  if (refusal.kind == Kind::unavailable) return ask_to_retry(login);
  login.counts_for_origin = refusal.kind != Kind::claims;
  if (refusal.kind == Kind::foreign && (login.authenticator || !login.claim.authid.empty())) {
    login.has_token = false;
    login.failure_name = login.claim.authid;
    login.failure_cause = "no such user, and as a token: " + refusal.cause;
  }
  if (reject_if_rate_limited(login)) return;
  if (login.authenticator && !login.has_token) return call_authenticator(login, token);
  deny(login, login.failure_cause);
}

void AuthService::refresh(const realm::ProcedureCall& call) {
  const realm::Session& session = call.caller;
  if (!call.check(session.identity.authprovider == kTokenProvider,
                  "this session did not log in with a token")) {
    return;
  }
  auto token = call.get<std::string>("token");
  if (failures_.is_blocked(client_origin(session.peer.info()), crypto::sha256(token),
                           realm_.timers().now())) {
    return call.reply.refuse({realm::error::kTooManyFailures,
                              "too many tokens from this address have failed: try again later"});
  }
  if (!tokens_->verify(session.id, std::move(token),
                       std::bind_front(&AuthService::on_new_token, this, session.id, call.reply))) {
    call.reply.refuse({realm::error::kUnavailable,
                       fmt::format("an earlier refresh has not finished, or {}", kTooManyTokens)});
  }
}

void AuthService::on_new_token(SessionId id, const realm::Reply& reply, std::string_view token,
                               TokenResult result) {
  realm::Session& session = *realm_.find(id);  // on_leave() cancels the check
  const auto refusal = result ? check_replacement(session, *result) : result.error();
  if (!refusal) {
    realm_.before_change(session);
    const Value answer{{"authrole", result->role}, {"expires_in_ms", result->lifetime.count()}};
    replace_token(session, std::move(*result));
    reply.result(answer);
    return realm_.retry_deferred(id);
  }

  realm_.log().warn(session, "could not refresh its token: {}", refusal->cause);
  if (refusal->kind == TokenRefusal::Kind::unavailable) {
    return reply.refuse(
        {realm::error::kUnavailable, "the token cannot be checked now: try again later"});
  }
  failures_.count(client_origin(session.peer.info()), crypto::sha256(token), realm_.timers().now(),
                  refusal->kind != TokenRefusal::Kind::claims);
  reply.refuse(
      {realm::error::kAuthenticationDenied, "the token was not accepted: " + refusal->cause});
}

std::optional<TokenRefusal> AuthService::check_replacement(const realm::Session& session,
                                                           const VerifiedToken& token) const {
  std::optional<std::string> cause;
  if (token.authid != session.identity.authid) {
    cause = "it is for another authid";
  } else if (is_older(token.claims, session.claims)) {
    cause = "it is older than the session's token";
  } else {
    cause = authorizer_.check_placeholders({token.authid, token.role}, token.claims);
  }
  if (!cause) return std::nullopt;
  return TokenRefusal{TokenRefusal::Kind::claims, std::move(*cause)};
}

void AuthService::replace_token(realm::Session& session, VerifiedToken token) {
  expiry_.set(session.id, token.lifetime);
  session.claims = std::move(token.claims);
  session.credential_digest = std::move(token.key_digest);
  if (session.identity.authrole == token.role && !authorizer_.has_other_claims(session)) return;

  session.identity.authrole = std::move(token.role);
  const auto previous = session.rights;
  authorizer_.assign(session);
  realm::reapply_policy(session, realm_.settings());
  authorizer_.revoke_lost(session, previous.get());
  if (session.resumable != nullptr) session.resumable->on_login_changed();
  for (realm::Observer* observer : realm_.observers()) observer->on_login_changed(session);
}

std::optional<std::string> AuthService::role_of_token(const realm::Session& session) const {
  const Settings& settings = users_->settings();
  const Issuer* issuer = issuer_of(session.claims, settings.issuers);
  if (issuer == nullptr) return std::nullopt;
  auto user = identify(session.claims, *issuer, settings);
  if (!user || user->authid != session.identity.authid) return std::nullopt;
  return std::move(user->role);
}

bool AuthService::has_lost_its_key(const realm::Session& session) const {
  if (session.identity.authprovider != kTokenProvider) return false;
  const Issuer* issuer = issuer_of(session.claims, users_->settings().issuers);
  return issuer != nullptr && !has_key(*issuer, session.credential_digest);
}

}  // namespace spillway::auth
