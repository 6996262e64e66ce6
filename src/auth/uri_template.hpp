// A permission's URI, or a queue's name, in which {authid} and {claims.NAME} each stand for one
// component. It is matched against a login's values and never expanded, so several lists in one URI
// cost their sum and not their product. Immutable.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/expected.hpp"
#include "wamp/match/uri.hpp"

namespace spillway::auth {

inline constexpr std::string_view kAuthidPlaceholder = "{authid}";
inline constexpr std::string_view kClaimPlaceholderStart = "{claims.";

// What each placeholder stands for in one login. Each list is sorted.
using PlaceholderValues = std::map<std::string, std::vector<std::string>, std::less<>>;

// Other text in braces is literal.
inline bool has_placeholder(std::string_view text) {
  return text.find(kAuthidPlaceholder) != std::string_view::npos ||
         text.find(kClaimPlaceholderStart) != std::string_view::npos;
}

class UriTemplate {
 public:
  // The text need not have a placeholder.
  static Expected<UriTemplate> parse(std::string_view text, wamp::Match match);

  // With their braces.
  std::vector<std::string> placeholders() const;
  // A URI of the same form, with a word in place of each placeholder.
  std::string example() const;

  // The length of the part of `uri` that it matches. A `uri` that `is_prefix` may go on in its last
  // component, so a placeholder does not match that.
  std::optional<std::size_t> match(std::string_view uri, bool is_prefix,
                                   const PlaceholderValues& values) const;
  // Whether, for some values, both match one URI and this takes precedence there.
  bool may_override(const UriTemplate& other) const;

 private:
  struct Component {
    std::string text;
    bool is_placeholder = false;
  };

  bool may_overlap(const UriTemplate& other) const;
  bool matches_any_text(const Component& component) const;
  bool is_open_ended(std::size_t index) const;

  std::vector<Component> components_;
  wamp::Match match_ = wamp::Match::exact;
};

// Of two wildcard patterns that match one URI, the more specific has the greater result.
std::string wildcard_specificity(std::string_view pattern);

}  // namespace spillway::auth
