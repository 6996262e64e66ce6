// AuthService's decision on whether a session is allowed: at the end of a login, and after a
// reload.
#include "auth/auth_service.hpp"

#include "base/crypto.hpp"
#include "base/log.hpp"
#include "realm/login_extra.hpp"
#include "realm/welcome.hpp"
#include "wamp/messages/options.hpp"

namespace spillway::auth {
namespace {

constexpr const char* kStatic = "static";
constexpr const char* kDynamic = "dynamic";
constexpr const char* kHost = "host";

bool has_credential(const UserRecord& user, const std::string& credential_digest) {
  if (user.public_keys.empty()) return crypto::sha256(user.secret) == credential_digest;
  return std::ranges::any_of(user.public_keys, [&](const std::string& key) {
    return crypto::sha256(key) == credential_digest;
  });
}

}  // namespace

AuthService::AuthService(realm::Realm& realm, HostCallouts& host, Settings settings)
    : realm_(realm), callouts_(realm, host) {
  configure(std::move(settings));
  realm_.set_login_handler(*this);
}

void AuthService::configure(Settings settings) {
  authorizer_.configure(settings);
  failures_.set_rate(settings.max_failures, settings.failure_window);
  users_.emplace(std::move(settings));
}

void AuthService::reconfigure(Settings settings) {
  configure(std::move(settings));
  start_tokens();

  // Update all rights before closing any session, because closing publishes events.
  std::vector<std::pair<realm::Session*, std::shared_ptr<const realm::AccessRights>>> staying;
  std::vector<realm::Session*> leaving;
  std::vector<realm::Session*> needing_tokens;
  for (realm::Session* session : realm_.sessions()) {
    if (session->remote) {
      assign_remote_rights(*session);
      continue;
    }
    if (!revalidate(*session) || lacks_value(*session)) {
      authorizer_.revoke_all_rights(*session);
      leaving.push_back(session);
      continue;
    }
    if (has_lost_its_key(*session)) {
      needing_tokens.push_back(session);
    } else {
      staying.emplace_back(session, session->rights);
    }
    authorizer_.assign(*session);
    realm::reapply_policy(*session, realm_.settings());
  }
  authid_limit_.recount();
  for (realm::Session* parked : realm_.parked_sessions()) {
    assign_remote_rights(*parked);
    if (parked->remote || could_log_in(*parked)) continue;
    authorizer_.revoke_all_rights(*parked);
    leaving.push_back(parked);
  }
  for (realm::Session* session : needing_tokens) ask_for_new_token(realm_, *session);
  for (realm::Session* session : leaving) {
    realm_.close(*session,
                 {policy::CloseRequest::Kind::goodbye, std::string(realm::error::kNotAuthorized),
                  "the router's new configuration does not allow this session"});
  }
  for (const auto& [session, previous] : staying) authorizer_.revoke_lost(*session, previous.get());
  for (const auto& [session, previous] : staying) realm_.retry_deferred(session->id);
}

bool AuthService::revalidate(realm::Session& session) const {
  const Settings& settings = users_->settings();
  realm::Identity& who = session.identity;
  if (settings.is_unrestricted()) return true;
  if (who.authprovider == kHost) {
    realm::set_extra(session, {});  // drops what HELLO supplied before the realm had roles
    return who.authrole == kTrustedRole || settings.roles.contains(who.authrole);
  }
  if (who.authprovider == kTokenProvider) {
    const auto role = role_of_token(session);
    if (role) who.authrole = *role;
    return role.has_value();
  }
  const Method method = method_named(who.authmethod).value_or(Method::anonymous);
  if (who.authprovider == kDynamic) {
    return users_->authenticator(method) != nullptr && settings.roles.contains(who.authrole);
  }

  const auto user = users_->find({method, who.authid}, session.peer.info());
  if (!user) return false;
  if (method == Method::anonymous) {
    // Authids are now trusted, so an anonymous client cannot keep one that it chose itself.
    who.authid = std::to_string(number(session.id));
  } else if (!has_credential(*user, session.credential_digest)) {
    return false;
  }
  who.authrole = user->role;
  realm::set_extra(session, user->extra);
  session.claims = user->claims;
  return true;
}

bool AuthService::lacks_value(const realm::Session& session) const {
  const auto cause = authorizer_.check_placeholders(session.identity, session.claims);
  if (cause) {
    realm_.log().warn(session, "cannot keep its role: {}", *cause);
  }
  return cause.has_value();
}

// Without a connection only the user and its credential can be checked. The next login does the
// rest.
bool AuthService::could_log_in(const realm::Session& parked) const {
  const Settings& settings = users_->settings();
  const realm::Identity& who = parked.identity;
  if (settings.is_unrestricted()) return true;
  if (who.authrole != kTrustedRole && !settings.roles.contains(who.authrole)) return false;
  if (who.authprovider == kTokenProvider) {
    // A state that was saved or handed over has only the claims that its role uses.
    if (parked.claims.contains("exp")) return role_of_token(parked).has_value();
    return !settings.users.contains(who.authid) &&
           std::ranges::any_of(settings.issuers, [&](const Issuer& issuer) {
             return who.authid.starts_with(issuer.authid_prefix);
           });
  }
  if (who.authprovider != kStatic || who.is_anonymous()) return true;
  const Method method = method_named(who.authmethod).value_or(Method::anonymous);
  if (!has_challenge(method) || parked.credential_digest.empty()) {
    return settings.users.contains(who.authid);
  }
  const auto user = users_->find({method, who.authid}, parked.peer.info());
  return user && has_credential(*user, parked.credential_digest);
}

void AuthService::admit_without_login(realm::Session& session, const Value& hello) {
  session.identity = realm::anonymous_identity(session, hello);
  if (session.peer.info().transport == "inprocess") {
    const std::string role = wamp::text_at(hello, "authrole");
    session.identity = {session.identity.authid, role.empty() ? std::string(kTrustedRole) : role,
                        "inprocess", kHost};
    if (!revalidate(session)) {
      return realm_.abort(session.id,
                          {realm::error::kNoSuchRole, "this realm has no role " + quote(role)});
    }
    if (const auto cause = authorizer_.check_placeholders(session.identity, session.claims)) {
      return realm_.abort(session.id, {realm::error::kAuthenticationDenied, *cause});
    }
  }
  if (users_->settings().is_unrestricted()) {
    if (const auto refusal = realm::set_extra_from_hello(session, hello)) {
      return realm_.abort(session.id, *refusal);
    }
  }
  authorizer_.assign(session);
  realm_.admit(session, hello);
}

void AuthService::finish_login(Login& login, const std::optional<std::string>& credential) {
  // Check the rate limit again, or an attacker could get around it with parallel logins.
  if (reject_if_rate_limited(login)) return;
  if (login.unavailable) return ask_to_retry(login);
  if (!login.user) return deny(login, login.failure_cause);
  if (!credential) return deny(login, "wrong credentials");

  realm::Session& session = login.session;
  UserRecord& user = *login.user;
  session.identity = {user.authid.empty() ? std::to_string(number(session.id)) : user.authid,
                      user.role, std::string(name_of(login.claim.method)),
                      login.authenticator ? kDynamic : kStatic};
  realm::set_extra(session, std::move(user.extra));
  session.claims = std::move(user.claims);
  if (!login.authenticator) session.credential_digest = crypto::sha256(*credential);
  if (!revalidate(session)) {
    return deny(login,
                fmt::format("the configuration does not allow it the role {}", quote(user.role)));
  }
  admit(login);
}

void AuthService::admit(Login& login, std::optional<Duration> lifetime) {
  realm::Session& session = login.session;
  if (const auto cause = authorizer_.check_placeholders(session.identity, session.claims)) {
    return deny(login, *cause);
  }
  const Value hello = std::move(login.hello);
  end_login(session);
  if (lifetime) expiry_.set(session.id, *lifetime);
  authorizer_.assign(session);
  realm_.admit(session, hello);
}

}  // namespace spillway::auth
