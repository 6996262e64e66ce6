// Who is allowed in the realm: at the end of a login, and again after each reload.
#include "realm/auth/guard.hpp"

#include "policy/auth/crypto.hpp"
#include "policy/log.hpp"
#include "realm/welcome.hpp"
#include "wamp/options.hpp"

namespace spillway::realm::auth {
namespace {

using policy::auth::Candidate;
using policy::auth::kTrusted;
using policy::auth::Method;

constexpr const char* kStatic = "static";
constexpr const char* kDynamic = "dynamic";
constexpr const char* kHost = "host";

bool still_has(const Candidate& user, const std::string& proven_digest) {
  if (user.public_keys.empty()) return policy::auth::sha256(user.secret) == proven_digest;
  return std::ranges::any_of(user.public_keys, [&](const std::string& key) {
    return policy::auth::sha256(key) == proven_digest;
  });
}

}  // namespace

Guard::Guard(Realm& realm, Host& host, policy::auth::Settings settings)
    : realm_(realm), advisors_(realm, host) {
  configure(std::move(settings));
  realm_.set_doorkeeper(*this);
}

void Guard::configure(policy::auth::Settings settings) {
  authorizer_.configure(settings);
  failures_.set_rate(settings.max_failures, settings.failure_window);
  directory_.emplace(std::move(settings));
}

void Guard::reconfigure(policy::auth::Settings settings) {
  configure(std::move(settings));

  // All rights change before any session leaves, since that causes events.
  std::vector<std::pair<Session*, std::shared_ptr<const Rights>>> staying;
  std::vector<Session*> leaving;
  for (Session* session : realm_.sessions()) {
    if (session->remote) {
      vouch_for(*session);
      continue;
    }
    if (!confirm(*session)) {
      authorizer_.strip(*session);
      leaving.push_back(session);
      continue;
    }
    staying.emplace_back(session, session->rights);
    authorizer_.assign(*session);
    reapply_policy(*session, realm_.settings());
  }
  for (Session* session : leaving) {
    spdlog::info("realm {}: session {} of {} is no longer allowed", realm_.settings().name,
                 number(session->id), quote(session->identity.authid));
    realm_.close(*session, {policy::Farewell::Kind::goodbye, std::string(error::kNotAuthorized),
                            "the router's new configuration does not allow this session"});
  }
  for (const auto& [session, former] : staying) authorizer_.revoke_lost(*session, former.get());
  for (const auto& [session, former] : staying) realm_.retry_held(session->id);
}

bool Guard::confirm(Session& session) const {
  const policy::auth::Settings& settings = directory_->settings();
  Identity& who = session.identity;
  if (settings.admits_anyone()) return true;
  if (who.authprovider == kHost) {
    return who.authrole == kTrusted || settings.roles.contains(who.authrole);
  }
  const Method method = policy::auth::method_named(who.authmethod).value_or(Method::anonymous);
  if (who.authprovider == kDynamic) {
    return directory_->authenticator(method) != nullptr && settings.roles.contains(who.authrole);
  }

  const auto user = directory_->find({method, who.authid}, session.peer.info());
  if (!user) return false;
  if (method == Method::anonymous) {
    // Others may trust an authid now, so a client cannot keep one that it chose itself.
    who.authid = std::to_string(number(session.id));
  } else if (!still_has(*user, session.proven_digest)) {
    return false;
  }
  who.authrole = user->role;
  return true;
}

void Guard::admit_without_login(Session& session, const Value& hello) {
  session.identity = anonymous_identity(session, hello);
  if (session.peer.info().transport == "inprocess") {
    const std::string role = wamp::text_at(hello, "authrole");
    session.identity = {session.identity.authid, role.empty() ? std::string(kTrusted) : role,
                        "inprocess", kHost};
    if (!confirm(session)) {
      return realm_.abort(session.id,
                          {error::kNoSuchRole, "this realm has no role " + quote(role)});
    }
  }
  authorizer_.assign(session);
  realm_.admit(session, hello);
}

void Guard::conclude(Login& login, const std::optional<std::string>& proven) {
  // Asked again, or guesses that were sent side by side would all get their verdict.
  if (turn_away_if_blocked(login)) return;
  if (!login.candidate) return deny(login, login.fault);
  if (!proven) return deny(login, "wrong credentials");

  Session& session = login.session;
  Candidate& candidate = *login.candidate;
  session.identity = {
      candidate.authid.empty() ? std::to_string(number(session.id)) : candidate.authid,
      candidate.role, std::string(name_of(login.claim.method)),
      login.authenticator ? kDynamic : kStatic};
  session.authextra = std::move(candidate.extra);
  if (!login.authenticator) session.proven_digest = policy::auth::sha256(*proven);
  if (!confirm(session)) {
    return deny(login, fmt::format("the configuration does not allow it the role {}",
                                   quote(candidate.role)));
  }
  const Value hello = std::move(login.hello);
  forget(session);
  authorizer_.assign(session);
  realm_.admit(session, hello);
}

}  // namespace spillway::realm::auth
