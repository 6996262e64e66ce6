#include "realm/auth/warrant.hpp"

namespace spillway::realm::auth {

static_assert(policy::auth::kActionNames[static_cast<std::size_t>(Action::publish)] == "publish" &&
              policy::auth::kActionNames[static_cast<std::size_t>(Action::subscribe)] ==
                  "subscribe" &&
              policy::auth::kActionNames[static_cast<std::size_t>(Action::call)] == "call");

bool Warrant::allow(Action action, std::string_view uri) const {
  if (const auto* permission = role_->permissions.deciding(uri)) {
    return permission->allowed[index_of(action)];
  }
  if (!rulings_) return false;
  const auto cached = rulings_->cached.find(Rulings::Key{action, wamp::Match::exact, uri});
  if (cached != rulings_->cached.end()) return cached->second.allow;

  bool covered = false;
  const bool reserved = wamp::is_reserved(uri);
  rulings_->grants[index_of(action)].for_each_match(uri, [&](const Grant& grant) {
    covered = covered || !reserved || wamp::is_reserved(grant.pattern);
  });
  return covered;
}

}  // namespace spillway::realm::auth
