// One session's rights: its role's static permissions, and the cached decisions of the role's
// dynamic authorizer. Owned by the realm's thread.
#pragma once

#include <map>
#include <memory>
#include <spillway/auth.hpp>
#include <tuple>

#include "auth/permission_index.hpp"
#include "realm/request_filter.hpp"

namespace spillway::auth {

// A configured role, with its permissions indexed.
struct CompiledRole {
  std::string name;
  Role settings;
  PermissionIndex permissions;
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
  SessionRights(std::shared_ptr<const CompiledRole> role, std::shared_ptr<AuthorizerCache> cache)
      : role_(std::move(role)), cache_(std::move(cache)) {}

  bool allow(realm::Action action, std::string_view uri) const override {
    if (const auto* permission = role_->permissions.find_for_uri(uri)) {
      return permission->allowed[index_of(action)];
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
  bool reads_authextra() const override { return role_->settings.read_authextra; }

  const CompiledRole& role() const { return *role_; }
  // Null unless the role has an authorizer.
  const std::shared_ptr<AuthorizerCache>& cache() const { return cache_; }

  // Null if no static permission applies, in which case the dynamic authorizer decides.
  const Permission* permission_for(std::string_view uri, wamp::Match match) const {
    return match == wamp::Match::exact ? role_->permissions.find_for_uri(uri)
                                       : role_->permissions.find_for_pattern(uri, match);
  }

 private:
  std::shared_ptr<const CompiledRole> role_;
  std::shared_ptr<AuthorizerCache> cache_;
};

}  // namespace spillway::auth
