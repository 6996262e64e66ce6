// One session's rights: its role's permissions, and what the role's authorizer has said of it.
// It belongs to the realm's thread.
#pragma once

#include <map>
#include <memory>
#include <spillway/auth.hpp>
#include <tuple>

#include "policy/auth/permissions.hpp"
#include "realm/gate.hpp"

namespace spillway::realm::auth {

struct Role {
  std::string name;
  policy::auth::Role settings;
  policy::auth::Permissions permissions;
};

// An authorizer's yes that stands for the events and calls which follow from it.
struct Grant {
  std::string pattern;
  bool for_procedure = false;  // a testament or a follower rests on it, so it lasts the session
};

// What the authorizer has said of one session.
struct Rulings {
  using Key = std::tuple<Action, wamp::Match, std::string>;

  // These last while the message that asked is held, which may take several questions.
  std::map<Key, Decision> for_message;
  std::uint64_t message = 0;  // the session's `released` when they were given
  RequestId question{};       // that is under way

  std::map<Key, Access, std::less<>> cached;  // until a reload, which the grants outlast
  std::array<wamp::PatternIndex<Grant>, policy::auth::kActionNames.size()> grants;
  std::size_t grant_count = 0;
  bool failure_logged = false;
};

inline std::size_t index_of(Action action) { return static_cast<std::size_t>(action); }

class Warrant final : public Rights {
 public:
  Warrant(std::shared_ptr<const Role> role, std::shared_ptr<Rulings> rulings)
      : role_(std::move(role)), rulings_(std::move(rulings)) {}

  bool allow(Action action, std::string_view uri) const override;

  const Role& role() const { return *role_; }
  // Null unless the role has an authorizer.
  const std::shared_ptr<Rulings>& rulings() const { return rulings_; }

  // Null where no permission decides, which leaves it to the authorizer.
  const policy::auth::Permission* permission_for(std::string_view uri, wamp::Match match) const {
    return match == wamp::Match::exact ? role_->permissions.deciding(uri)
                                       : role_->permissions.covering(uri, match);
  }

 private:
  std::shared_ptr<const Role> role_;
  std::shared_ptr<Rulings> rulings_;
};

}  // namespace spillway::realm::auth
