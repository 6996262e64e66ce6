// An index of a role's permissions without placeholders, which finds the one that applies to a URI.
// Owned by one thread.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "auth/settings.hpp"
#include "wamp/match/pattern_index.hpp"

namespace spillway::auth {

// An exact permission wins, then the most specific wildcard, then the longest prefix. URIs under
// wamp. and spillway. match only permissions that start with those names themselves.
class PermissionIndex {
 public:
  // A `guarded` URI is denied unless an exact permission names it.
  PermissionIndex(const std::vector<Permission>& permissions,
                  const std::vector<std::string>& guarded);

  // Returns null if none matches. The last result is cached, because requests often repeat a URI.
  const Permission* find_for_uri(std::string_view uri) const {
    if (uri != last_uri_) {
      last_uri_ = uri;
      last_match_ = find_for_pattern(uri, wamp::Match::exact);
    }
    return last_match_;
  }

  // Considers only the permissions that match every URI that the pattern matches.
  const Permission* find_for_pattern(std::string_view pattern, wamp::Match match) const;

 private:
  wamp::PatternIndex<Permission> index_;
  mutable std::string last_uri_;
  mutable const Permission* last_match_ = nullptr;
};

}  // namespace spillway::auth
