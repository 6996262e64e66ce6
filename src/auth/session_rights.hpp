// One session's rights: its role's static permissions, and the cached decisions of the role's
// dynamic authorizer. Owned by the realm's thread.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <spillway/auth.hpp>
#include <tuple>

#include "auth/permission_index.hpp"
#include "auth/role_templates.hpp"
#include "realm/request_filter.hpp"

namespace spillway::auth {

// A configured role, with its permissions indexed.
struct CompiledRole {
  std::string name;
  Role settings;
  PermissionIndex permissions;
  RoleTemplates templates;
};

// A dynamic authorizer's approval, kept to authorize the events and calls that follow from it.
struct Grant {
  std::string pattern;
  bool for_procedure = false;  // a testament or follower needs it, so it lasts the session
};

// The dynamic authorizer's decisions for one session.
struct AuthorizerCache {
  using Key = std::tuple<realm::Action, wamp::Match, std::string>;

  // The decisions for the message that is now deferred, which may need several callouts.
  std::map<Key, realm::Decision> for_message;
  std::uint64_t message = 0;  // Session::deferred_dispatched when they were made
  RequestId callout_id{};     // the callout in progress, or zero

  std::map<Key, Access, std::less<>> cached;  // cleared by a reload, unlike the grants
  std::array<wamp::PatternIndex<Grant>, kActionNames.size()> grants;
  std::size_t grant_count = 0;
  bool failure_logged = false;
};

constexpr std::size_t index_of(realm::Action action) { return static_cast<std::size_t>(action); }

static_assert(kActionNames[index_of(realm::Action::publish)] == "publish" &&
              kActionNames[index_of(realm::Action::subscribe)] == "subscribe" &&
              kActionNames[index_of(realm::Action::call)] == "call");

class SessionRights final : public realm::AccessRights {
 public:
  SessionRights(std::shared_ptr<const CompiledRole> role, std::shared_ptr<AuthorizerCache> cache,
                PlaceholderValues values = {})
      : role_(std::move(role)), cache_(std::move(cache)), values_(std::move(values)) {}

  bool allow(realm::Action action, std::string_view uri) const override {
    if (const auto verdict = verdict_for(uri, wamp::Match::exact)) {
      return verdict->allowed[index_of(action)];
    }
    if (!cache_) return false;
    const auto cached = cache_->cached.find(AuthorizerCache::Key{action, wamp::Match::exact, uri});
    if (cached != cache_->cached.end()) return cached->second.allow;

    bool covered = false;
    const bool reserved = wamp::is_reserved(uri);
    cache_->grants[index_of(action)].for_each_match(uri, [&](const Grant& grant) {
      covered = covered || !reserved || wamp::is_reserved(grant.pattern);
    });
    return covered;
  }
  std::optional<bool> allow_queue(std::string_view name) const override {
    if (!role_->settings.queues) return std::nullopt;
    return role_->templates.has_queue(name, values_);
  }
  bool reads_authextra() const override { return role_->settings.read_authextra; }

  const CompiledRole& role() const { return *role_; }
  // Null unless the role has an authorizer.
  const std::shared_ptr<AuthorizerCache>& cache() const { return cache_; }

  // Empty if no static permission applies, in which case the dynamic authorizer decides.
  std::optional<Verdict> verdict_for(std::string_view uri, wamp::Match match) const {
    if (!role_->templates.has_permissions()) {
      const Permission* literal = find_literal(uri, match);
      if (literal == nullptr) return std::nullopt;
      return Verdict{literal->allowed, literal->disclose};
    }
    if (match != wamp::Match::exact) return decide_with_templates(uri, match);
    if (uri != last_uri_) {
      last_uri_ = uri;
      last_verdict_ = decide_with_templates(uri, match);
    }
    return last_verdict_;
  }

 private:
  const Permission* find_literal(std::string_view uri, wamp::Match match) const {
    return match == wamp::Match::exact ? role_->permissions.find_for_uri(uri)
                                       : role_->permissions.find_for_pattern(uri, match);
  }
  std::optional<Verdict> decide_with_templates(std::string_view uri, wamp::Match match) const {
    return role_->templates.decide(uri, match, find_literal(uri, match), values_);
  }

  std::shared_ptr<const CompiledRole> role_;
  std::shared_ptr<AuthorizerCache> cache_;
  PlaceholderValues values_;
  // Requests often repeat a URI.
  mutable std::string last_uri_;
  mutable std::optional<Verdict> last_verdict_;
};

}  // namespace spillway::auth
