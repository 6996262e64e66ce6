// Finds the one permission of a role that decides on a URI. One thread owns it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "policy/auth/settings.hpp"
#include "wamp/pattern_index.hpp"

namespace spillway::policy::auth {

// An exact permission comes first, then the most specific wildcard, then the longest prefix. One
// that does not itself begin with wamp. or spillway. says nothing about those.
class Permissions {
 public:
  // A `guarded` URI is denied unless an exact permission names it.
  Permissions(const std::vector<Permission>& permissions, const std::vector<std::string>& guarded);

  // Null where none matches. Requests come in runs, so the last answer is remembered.
  const Permission* deciding(std::string_view uri) const {
    if (uri != last_uri_) {
      last_uri_ = uri;
      last_answer_ = covering(uri, wamp::Match::exact);
    }
    return last_answer_;
  }

  // Among those that match every URI that the pattern does.
  const Permission* covering(std::string_view pattern, wamp::Match match) const;

 private:
  wamp::PatternIndex<Permission> index_;
  mutable std::string last_uri_;
  mutable const Permission* last_answer_ = nullptr;
};

}  // namespace spillway::policy::auth
