#include "auth/authorizer.hpp"

#include "auth/callout_results.hpp"
#include "base/log.hpp"

namespace spillway::auth {
namespace {

using wamp::Match;

constexpr std::size_t kMaxCachedDecisions = 4096;

// The cast is safe: in a realm with this filter, the Authorizer creates all AccessRights.
const SessionRights* as_session_rights(const realm::AccessRights* rights) {
  return static_cast<const SessionRights*>(rights);
}

AuthorizerCache* cache_of(const realm::Session& session) {
  return session.rights ? as_session_rights(session.rights.get())->cache().get() : nullptr;
}

realm::WampError denial(const realm::Session& session, realm::Action action, std::string_view uri,
                        std::string_view why = {}) {
  return {realm::error::kNotAuthorized,
          fmt::format("the role {} has no right to {} {}{}", quote(session.identity.authrole),
                      kActionNames[index_of(action)], quote(uri), why)};
}

void forget_pattern(const realm::Session& session, realm::Action action, Match match,
                    std::string_view pattern) {
  AuthorizerCache* cache = cache_of(session);
  if (cache == nullptr) return;
  auto& grants = cache->grants[index_of(action)];
  const Grant* grant = grants.find(match, pattern);
  if (grant == nullptr || grant->for_procedure) return;
  grants.erase(match, pattern);
  --cache->grant_count;
}

bool have_same_authorizer(const CompiledRole& a, const CompiledRole& b) {
  return a.settings.authorizer == b.settings.authorizer &&
         a.settings.authorizer_decides_patterns == b.settings.authorizer_decides_patterns;
}

// Braces were once literal in every URI, so the log says how each is read.
void log_braces(std::string_view realm, std::string_view name, const Role& role) {
  for (const Permission& permission : role.permissions) {
    if (has_placeholder(permission.uri)) {
      spdlog::info("realm {}: the role {} fills in {} from each login", realm, quote(name),
                   quote(permission.uri));
    } else if (permission.uri.find('{') != std::string::npos) {
      spdlog::warn(
          "realm {}: the role {} matches the braces in {} literally: only {{authid}} and "
          "{{claims.NAME}} are filled in",
          realm, quote(name), quote(permission.uri));
    }
  }
}

}  // namespace

void Authorizer::configure(const Settings& settings) {
  timeout_ = settings.callout_timeout;
  roles_.clear();
  // These need protection: their callee decides other sessions' rights, and a caller could learn
  // secrets.
  const auto guarded = settings.callout_procedures();
  for (const auto& [name, role] : settings.roles) {
    roles_[name] = std::make_shared<CompiledRole>(
        CompiledRole{name, role, {role.permissions, guarded}, RoleTemplates(role)});
    log_braces(realm_.settings().name, name, role);
  }
  // Install the filter only once there are roles, so that other realms pay nothing for it.
  if (roles_.empty() || std::exchange(installed_, true)) return;
  realm_.add_first_filter(*this);
  realm_.add_observer(*this);
}

std::optional<std::string> Authorizer::check_placeholders(const realm::Identity& who,
                                                          const Value& claims) const {
  const auto found = roles_.find(who.authrole);
  if (found == roles_.end()) return std::nullopt;
  return found->second->templates.bind(who.authid, claims, realm_.uri_rules()).refusal;
}

bool Authorizer::has_other_claims(const realm::Session& session) const {
  const auto binding =
      roles_.at(session.identity.authrole)
          ->templates.bind(session.identity.authid, session.claims, realm_.uri_rules());
  return used_claims_of(binding.values) != session.used_claims;
}

void Authorizer::assign(realm::Session& session) {
  const auto previous =
      std::static_pointer_cast<const SessionRights>(std::exchange(session.rights, {}));
  std::shared_ptr<AuthorizerCache> cache = previous ? previous->cache() : nullptr;
  if (cache) {
    callouts_.cancel_callout(std::exchange(cache->callout_id, {}));
    cache->for_message.clear();
    cache->cached.clear();
  }

  const auto found = roles_.find(session.identity.authrole);
  const CompiledRole* role = found == roles_.end() ? nullptr : found->second.get();
  session.used_claims = nullptr;
  if (role != nullptr) {
    if (!role->settings.authorizer) {
      cache = nullptr;
    } else if (!cache || previous->role().name != role->name ||
               !have_same_authorizer(previous->role(), *role)) {
      cache = std::make_shared<AuthorizerCache>();
    }
    auto binding =
        role->templates.bind(session.identity.authid, session.claims, realm_.uri_rules());
    if (!binding.problems.empty()) {
      realm_.log().warn(session, "has a value that in the role {} grants nothing: {}",
                        quote(role->name), fmt::to_string(fmt::join(binding.problems, "; ")));
    }
    session.used_claims = used_claims_of(binding.values);
    session.rights =
        std::make_shared<SessionRights>(found->second, std::move(cache), std::move(binding.values));
  }

  const bool by_role = role != nullptr && role->settings.slow_client;
  session.role_may_choose =
      by_role ? std::optional(role->settings.client_may_choose) : std::nullopt;
  if (session.policy_set_by_host) return;
  session.base_policy = by_role ? *role->settings.slow_client : realm_.settings().slow_client;
}

void Authorizer::assign_remote(realm::Session& session) const {
  session.rights = nullptr;
  const auto found = roles_.find(session.identity.authrole);
  if (found == roles_.end()) return;
  const CompiledRole& role = *found->second;
  if (session.remote && !role.templates.has_all_claims(session.used_claims)) return;
  auto binding = role.templates.bind(session.identity.authid,
                                     session.remote ? session.used_claims : session.claims,
                                     realm_.uri_rules());
  if (!session.remote) session.used_claims = used_claims_of(binding.values);
  if (role.settings.authorizer) return;
  session.rights =
      std::make_shared<SessionRights>(found->second, nullptr, std::move(binding.values));
}

void Authorizer::revoke_all_rights(realm::Session& session) {
  on_leave(session);
  session.rights = std::make_shared<SessionRights>(
      std::make_shared<CompiledRole>(CompiledRole{{}, {}, PermissionIndex({}, {})}), nullptr);
}

void Authorizer::revoke_lost(realm::Session& session, const realm::AccessRights* previous) {
  const SessionRights* now = as_session_rights(session.rights.get());
  const SessionRights* before = as_session_rights(previous);
  if (now == nullptr) return;
  const auto is_lost = [&](realm::Action action, std::string_view uri, Match match) {
    if (concerns_own_session({action, uri, match, {}})) return false;
    if (const auto verdict = now->verdict_for(uri, match))
      return !verdict->allowed[index_of(action)];
    // A dynamic authorizer's approvals stay valid while the role keeps that authorizer.
    return !now->cache() || before == nullptr || before->cache() != now->cache() ||
           before->verdict_for(uri, match).has_value();
  };

  for (realm::Observer* observer : realm_.observers())
    observer->on_rights_changed(session, is_lost);

  std::vector<SubscriptionId> subscriptions;
  for (const realm::Subscription* held : realm_.broker().subscriptions_of(session)) {
    if (is_lost(realm::Action::subscribe, held->pattern, held->match))
      subscriptions.push_back(held->id);
  }
  std::vector<RegistrationId> registrations;
  realm::Registry& registry = realm_.dealer().registry();
  for (const realm::Registration* held : registry.registrations_of(session)) {
    if (is_lost(realm::Action::register_, held->procedure, held->match))
      registrations.push_back(held->id);
  }
  if (subscriptions.empty() && registrations.empty()) return;
  realm_.log().warn(session, "lost the right to {} subscriptions and {} registrations",
                    subscriptions.size(), registrations.size());
  for (const auto id : subscriptions)
    realm_.broker().revoke(session, id, realm::error::kNotAuthorized);
  for (const auto id : registrations) registry.revoke(session, id, realm::error::kNotAuthorized);
}

realm::Decision Authorizer::check(realm::Session& session, const realm::AccessRequest& request) {
  const SessionRights* rights = as_session_rights(session.rights.get());
  if (rights == nullptr) return realm::Allow{};
  const auto verdict = rights->verdict_for(request.uri, request.match);
  if (verdict && verdict->allowed[index_of(request.action)]) [[likely]] {
    return realm::Allow{verdict->disclose};
  }
  if (concerns_own_session(request)) return realm::Allow{};
  if (verdict || !rights->cache() || session.state != realm::Session::State::joined) {
    return denial(session, request.action, request.uri);
  }
  if (request.match != Match::exact && !rights->role().settings.authorizer_decides_patterns) {
    return denial(session, request.action, request.uri,
                  " as a pattern: that takes a permission, or authorizer_decides_patterns");
  }
  return check_dynamic(session, request);
}

void Authorizer::on_leave(realm::Session& session) {
  if (AuthorizerCache* cache = cache_of(session)) callouts_.cancel_callout(cache->callout_id);
}

void Authorizer::on_unsubscribe(realm::Session& session, const realm::Subscription& subscription) {
  forget_pattern(session, realm::Action::subscribe, subscription.match, subscription.pattern);
}

void Authorizer::on_unregister(realm::Session& session, const realm::Registration& registration) {
  forget_pattern(session, realm::Action::register_, registration.match, registration.procedure);
}

bool Authorizer::concerns_own_session(const realm::AccessRequest& request) const {
  if (request.match != Match::exact) return false;
  const realm::ProcedureTable& table = realm_.procedures();
  if (request.action == realm::Action::call) {
    const auto found = table.procedures().find(request.uri);
    return found != table.procedures().end() && found->second.scope != realm::Scope::realm;
  }
  const auto found = table.topics().find(request.uri);
  return request.action == realm::Action::subscribe && found != table.topics().end() &&
         found->second != realm::Scope::realm;
}

realm::Decision Authorizer::check_dynamic(realm::Session& session,
                                          const realm::AccessRequest& request) {
  AuthorizerCache& cache = *cache_of(session);
  if (std::exchange(cache.message, session.deferred_dispatched) != session.deferred_dispatched) {
    cache.for_message.clear();
  }
  AuthorizerCache::Key key{request.action, request.match, request.uri};
  if (const auto found = cache.for_message.find(key); found != cache.for_message.end()) {
    return found->second;
  }
  if (const auto found = cache.cached.find(key); found != cache.cached.end()) {
    return decide(session, key, request.for_procedure, found->second);
  }
  if (cache.callout_id == RequestId{}) start_callout(session, request, std::move(key));
  return realm::Defer{};
}

void Authorizer::start_callout(realm::Session& session, const realm::AccessRequest& request,
                               AuthorizerCache::Key key) {
  Value details = session.identity.to_details();
  details.update({{"session", session.id}, {"authextra", session.authextra}});
  details["transport"] = describe_transport(session.peer.info());
  Value args =
      Value::array({std::move(details), request.uri, kActionNames[index_of(request.action)],
                    request.options.is_null() ? Value::object() : request.options});
  cache_of(session)->callout_id =
      callouts_.start_callout(*as_session_rights(session.rights.get())->role().settings.authorizer,
                              CalloutKind::access, std::move(args), timeout_,
                              std::bind_front(&Authorizer::on_result, this, session.id,
                                              std::move(key), request.for_procedure));
}

void Authorizer::on_result(SessionId id, const AuthorizerCache::Key& key, bool for_procedure,
                           const CalloutResult& result) {
  realm::Session* session = realm_.find(id);
  if (session == nullptr) return;
  AuthorizerCache& cache = *cache_of(*session);
  cache.callout_id = {};
  if (session->deferred.empty()) return;
  cache.for_message.insert_or_assign(key, apply_result(*session, key, for_procedure, result));
  realm_.retry_deferred(id);
}

realm::Decision Authorizer::apply_result(realm::Session& session, const AuthorizerCache::Key& key,
                                         bool for_procedure, const CalloutResult& result) {
  AuthorizerCache& cache = *cache_of(session);
  const auto access = result ? read_access(*result) : Failure{result.error().cause};
  if (!access) {
    if (!std::exchange(cache.failure_logged, true)) {
      realm_.log().warn(session, "got no usable answer from the authorizer of {}: {}",
                        quote(session.identity.authrole), access.error().message);
    }
    const bool absent = !result && !result.error().refused;
    return realm::WampError{realm::error::kAuthorizationFailed,
                            absent ? "the authorizer is not available: try again later"
                                   : "the authorizer gave no usable answer"};
  }

  if (access->cache && std::get<Match>(key) == Match::exact &&
      cache.cached.size() < kMaxCachedDecisions) {
    cache.cached.insert_or_assign(key, *access);
  }
  return decide(session, key, for_procedure, *access);
}

realm::Decision Authorizer::decide(realm::Session& session, const AuthorizerCache::Key& key,
                                   bool for_procedure, const Access& access) {
  const auto& [action, match, uri] = key;
  if (!access.allow) return denial(session, action, uri);
  if (match == Match::exact && !for_procedure) return realm::Allow{access.disclose};

  AuthorizerCache& cache = *cache_of(session);
  auto& grants = cache.grants[index_of(action)];
  Grant* grant = grants.find(match, uri);
  if (grant == nullptr) {
    const policy::Limits& limits = realm_.limits();
    if (cache.grant_count >= limits.max_subscriptions + limits.max_registrations) {
      return realm::WampError{realm::error::kLimitExceeded,
                              "this session holds too many grants of its authorizer"};
    }
    grant = &grants.insert(match, uri, {uri});
    ++cache.grant_count;
  }
  grant->for_procedure = grant->for_procedure || for_procedure;
  return realm::Allow{access.disclose};
}

}  // namespace spillway::auth
