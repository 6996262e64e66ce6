// Validation and matching of URIs and URI patterns.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "base/expected.hpp"

namespace spillway::wamp {

enum class Match : std::uint8_t { exact, prefix, wildcard };

std::string_view name_of(Match match);
std::optional<Match> match_named(std::string_view name);

struct UriRules {
  std::size_t max_length = 1024;
  bool strict = false;  // only lower-case letters, digits and '_'
};

// Returns a failure if `uri` is invalid. A prefix may be empty or end in a dot, and a wildcard
// pattern may have empty components.
std::optional<Failure> check_uri(std::string_view uri, const UriRules& rules,
                                 Match match = Match::exact);

inline std::string_view first_component(std::string_view uri) {
  return uri.substr(0, uri.find('.'));
}

// Whether the first component is `wamp` or `spillway`.
inline bool is_reserved(std::string_view uri) {
  if (!uri.starts_with('w') && !uri.starts_with('s')) return false;
  const std::string_view first = first_component(uri);
  return first == "wamp" || first == "spillway";
}

bool matches(Match match, std::string_view pattern, std::string_view uri);

}  // namespace spillway::wamp
