#include "realm/auth/authorizer.hpp"

#include "policy/auth/answers.hpp"
#include "policy/log.hpp"

namespace spillway::realm::auth {
namespace {

using policy::auth::kActionNames;
using wamp::Match;

constexpr std::size_t kMostCached = 4096;

// All rights in a realm that has this gate come from it.
const Warrant* warrant_in(const Rights* rights) { return static_cast<const Warrant*>(rights); }

Rulings* rulings_of(const Session& session) {
  return session.rights ? warrant_in(session.rights.get())->rulings().get() : nullptr;
}

Refusal denial(const Session& session, Action action, std::string_view uri,
               std::string_view why = {}) {
  return {error::kNotAuthorized,
          fmt::format("the role {} has no right to {} {}{}", quote(session.identity.authrole),
                      kActionNames[index_of(action)], quote(uri), why)};
}

void forget_pattern(const Session& session, Action action, Match match, std::string_view pattern) {
  Rulings* rulings = rulings_of(session);
  if (rulings == nullptr) return;
  auto& grants = rulings->grants[index_of(action)];
  const Grant* grant = grants.find(match, pattern);
  if (grant == nullptr || grant->for_procedure) return;
  grants.erase(match, pattern);
  --rulings->grant_count;
}

// Whoever registers one of these decides on others' rights, and whoever calls it may learn secrets.
std::vector<std::string> advisors_in(const policy::auth::Settings& settings) {
  std::vector<std::string> procedures;
  const auto add = [&](const policy::auth::Advisor& advisor) {
    if (!advisor.is_host()) procedures.push_back(advisor.procedure);
  };
  for (const auto& [method, authenticator] : settings.authenticators) add(authenticator.advisor);
  for (const auto& [name, role] : settings.roles) {
    if (role.authorizer) add(*role.authorizer);
  }
  return procedures;
}

bool have_same_authorizer(const Role& a, const Role& b) {
  return a.settings.authorizer == b.settings.authorizer &&
         a.settings.authorizer_decides_patterns == b.settings.authorizer_decides_patterns;
}

}  // namespace

void Authorizer::configure(const policy::auth::Settings& settings) {
  timeout_ = settings.advisor_timeout;
  roles_.clear();
  const auto guarded = advisors_in(settings);
  for (const auto& [name, role] : settings.roles) {
    roles_[name] = std::make_shared<Role>(Role{name, role, {role.permissions, guarded}});
  }
  // A realm that has never had roles does not pay for a gate.
  if (roles_.empty() || std::exchange(installed_, true)) return;
  realm_.add_first_gate(*this);
  realm_.add_observer(*this);
}

void Authorizer::assign(Session& session) {
  const auto former = std::static_pointer_cast<const Warrant>(std::exchange(session.rights, {}));
  std::shared_ptr<Rulings> rulings = former ? former->rulings() : nullptr;
  if (rulings) {
    advisors_.withdraw(std::exchange(rulings->question, {}));
    rulings->for_message.clear();
    rulings->cached.clear();
  }

  const auto found = roles_.find(session.identity.authrole);
  const Role* role = found == roles_.end() ? nullptr : found->second.get();
  if (role != nullptr) {
    if (!role->settings.authorizer) {
      rulings = nullptr;
    } else if (!rulings || former->role().name != role->name ||
               !have_same_authorizer(former->role(), *role)) {
      rulings = std::make_shared<Rulings>();
    }
    session.rights = std::make_shared<Warrant>(found->second, std::move(rulings));
  }

  const bool by_role = role != nullptr && role->settings.slow_client;
  session.role_may_choose =
      by_role ? std::optional(role->settings.client_may_choose) : std::nullopt;
  if (session.policy_is_hosts) return;
  session.given_policy = by_role ? *role->settings.slow_client : realm_.settings().slow_client;
}

void Authorizer::assign_remote(Session& session) const {
  const auto found = roles_.find(session.identity.authrole);
  const bool is_static = found != roles_.end() && !found->second->settings.authorizer;
  session.rights = is_static ? std::make_shared<Warrant>(found->second, nullptr) : nullptr;
}

void Authorizer::strip(Session& session) {
  on_leave(session);
  session.rights = std::make_shared<Warrant>(
      std::make_shared<Role>(Role{{}, {}, policy::auth::Permissions({}, {})}), nullptr);
}

void Authorizer::revoke_lost(Session& session, const Rights* former) {
  const Warrant* now = warrant_in(session.rights.get());
  const Warrant* before = warrant_in(former);
  if (now == nullptr) return;
  const auto is_lost = [&](Action action, std::string_view uri, Match match) {
    if (concerns_own_session({action, uri, match, {}})) return false;
    if (const auto* permission = now->permission_for(uri, match)) {
      return !permission->allowed[index_of(action)];
    }
    // What the same authorizer has allowed stands.
    return !now->rulings() || before == nullptr || before->rulings() != now->rulings() ||
           before->permission_for(uri, match) != nullptr;
  };

  for (Observer* observer : realm_.observers()) observer->on_new_rights(session, is_lost);

  std::vector<SubscriptionId> subscriptions;
  for (const Subscription* held : realm_.broker().subscriptions_of(session)) {
    if (is_lost(Action::subscribe, held->pattern, held->match)) subscriptions.push_back(held->id);
  }
  std::vector<RegistrationId> registrations;
  Registry& registry = realm_.dealer().registry();
  for (const Registration* held : registry.registrations_of(session)) {
    if (is_lost(Action::register_, held->procedure, held->match)) registrations.push_back(held->id);
  }
  if (subscriptions.empty() && registrations.empty()) return;
  spdlog::warn("realm {}: session {} lost the right to {} subscriptions and {} registrations",
               realm_.settings().name, number(session.id), subscriptions.size(),
               registrations.size());
  for (const auto id : subscriptions) realm_.broker().revoke(session, id, error::kNotAuthorized);
  for (const auto id : registrations) registry.revoke(session, id, error::kNotAuthorized);
}

Decision Authorizer::check(Session& session, const Attempt& attempt) {
  const Warrant* warrant = warrant_in(session.rights.get());
  if (warrant == nullptr) return Allow{};
  const auto* permission = warrant->permission_for(attempt.uri, attempt.match);
  if (permission != nullptr && permission->allowed[index_of(attempt.action)]) [[likely]] {
    return Allow{permission->disclose};
  }
  if (concerns_own_session(attempt)) return Allow{};
  if (permission != nullptr || !warrant->rulings() || session.state != Session::State::joined) {
    return denial(session, attempt.action, attempt.uri);
  }
  if (attempt.match != Match::exact && !warrant->role().settings.authorizer_decides_patterns) {
    return denial(session, attempt.action, attempt.uri,
                  " as a pattern: that takes a permission, or authorizer_decides_patterns");
  }
  return consult(session, attempt);
}

void Authorizer::on_leave(Session& session) {
  if (Rulings* rulings = rulings_of(session)) advisors_.withdraw(rulings->question);
}

void Authorizer::on_unsubscribe(Session& session, const Subscription& subscription) {
  forget_pattern(session, Action::subscribe, subscription.match, subscription.pattern);
}

void Authorizer::on_unregister(Session& session, const Registration& registration) {
  forget_pattern(session, Action::register_, registration.match, registration.procedure);
}

bool Authorizer::concerns_own_session(const Attempt& attempt) const {
  if (attempt.match != Match::exact) return false;
  const ProcedureTable& table = realm_.procedures();
  if (attempt.action == Action::call) {
    const auto found = table.procedures().find(attempt.uri);
    return found != table.procedures().end() && found->second.scope != Scope::realm;
  }
  const auto found = table.topics().find(attempt.uri);
  return attempt.action == Action::subscribe && found != table.topics().end() &&
         found->second != Scope::realm;
}

Decision Authorizer::consult(Session& session, const Attempt& attempt) {
  Rulings& rulings = *rulings_of(session);
  if (std::exchange(rulings.message, session.released) != session.released) {
    rulings.for_message.clear();
  }
  Rulings::Key key{attempt.action, attempt.match, attempt.uri};
  if (const auto found = rulings.for_message.find(key); found != rulings.for_message.end()) {
    return found->second;
  }
  if (const auto found = rulings.cached.find(key); found != rulings.cached.end()) {
    return decide(session, key, attempt.for_procedure, found->second);
  }
  if (rulings.question == RequestId{}) ask(session, attempt, std::move(key));
  return Later{};
}

void Authorizer::ask(Session& session, const Attempt& attempt, Rulings::Key key) {
  const Identity& who = session.identity;
  Value details{{"session", session.id},
                {"authid", who.authid},
                {"authrole", who.authrole},
                {"authmethod", who.authmethod},
                {"authprovider", who.authprovider},
                {"authextra", session.authextra},
                {"transport", describe_transport(session.peer.info())}};
  Value args =
      Value::array({std::move(details), attempt.uri, kActionNames[index_of(attempt.action)],
                    attempt.options.is_null() ? Value::object() : attempt.options});
  rulings_of(session)->question =
      advisors_.ask(*warrant_in(session.rights.get())->role().settings.authorizer, Subject::access,
                    std::move(args), timeout_,
                    std::bind_front(&Authorizer::on_answer, this, session.id, std::move(key),
                                    attempt.for_procedure));
}

void Authorizer::on_answer(SessionId id, const Rulings::Key& key, bool for_procedure,
                           const Answer& answer) {
  Session* session = realm_.find(id);
  if (session == nullptr) return;
  Rulings& rulings = *rulings_of(*session);
  rulings.question = {};
  if (session->held.empty()) return;
  rulings.for_message.insert_or_assign(key, rule(*session, key, for_procedure, answer));
  realm_.retry_held(id);
}

Decision Authorizer::rule(Session& session, const Rulings::Key& key, bool for_procedure,
                          const Answer& answer) {
  Rulings& rulings = *rulings_of(session);
  const auto access = answer ? policy::auth::read_access(*answer) : Failure{answer.error().cause};
  if (!access) {
    if (!std::exchange(rulings.failure_logged, true)) {
      spdlog::warn("realm {}: the authorizer of {} gave no usable answer for session {}: {}",
                   realm_.settings().name, quote(session.identity.authrole), number(session.id),
                   access.error().message);
    }
    return Refusal{error::kAuthorizationFailed, "the authorizer gave no usable answer"};
  }

  if (access->cache && std::get<Match>(key) == Match::exact &&
      rulings.cached.size() < kMostCached) {
    rulings.cached.insert_or_assign(key, *access);
  }
  return decide(session, key, for_procedure, *access);
}

Decision Authorizer::decide(Session& session, const Rulings::Key& key, bool for_procedure,
                            const Access& access) {
  const auto& [action, match, uri] = key;
  if (!access.allow) return denial(session, action, uri);
  if (match == Match::exact && !for_procedure) return Allow{access.disclose};

  Rulings& rulings = *rulings_of(session);
  auto& grants = rulings.grants[index_of(action)];
  Grant* grant = grants.find(match, uri);
  if (grant == nullptr) {
    const policy::Limits& limits = realm_.limits();
    if (rulings.grant_count >= limits.max_subscriptions + limits.max_registrations) {
      return Refusal{error::kLimitExceeded, "this session holds too many grants of its authorizer"};
    }
    grant = &grants.insert(match, uri, {uri});
    ++rulings.grant_count;
  }
  grant->for_procedure = grant->for_procedure || for_procedure;
  return Allow{access.disclose};
}

}  // namespace spillway::realm::auth
