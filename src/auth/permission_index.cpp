#include "auth/permission_index.hpp"

#include "auth/uri_template.hpp"

namespace spillway::auth {

using wamp::Match;

PermissionIndex::PermissionIndex(const std::vector<Permission>& permissions,
                                 const std::vector<std::string>& guarded) {
  const auto add = [this](const Permission& permission) {
    if (index_.find(permission.match, permission.uri) != nullptr) return;
    index_.insert(permission.match, permission.uri, permission);
  };
  for (const Permission& permission : permissions) {
    if (!has_placeholder(permission.uri)) add(permission);
  }
  for (const std::string& uri : guarded) add({.uri = uri});
}

const Permission* PermissionIndex::find_for_pattern(std::string_view pattern, Match match) const {
  const bool reserved = wamp::is_reserved(pattern);
  const Permission* best = nullptr;
  // The index yields the exact match, prefixes from the shortest, wildcards from the most specific.
  index_.for_each_match(pattern, [&](const Permission& permission) {
    if (reserved && !wamp::is_reserved(permission.uri)) return;
    if (match == Match::prefix && permission.match != Match::prefix) return;
    if (best == nullptr || best->match == Match::prefix) best = &permission;
  });
  return best;
}

}  // namespace spillway::auth
