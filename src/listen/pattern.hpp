// The topics that a listener offers to provide: a WAMP pattern or a regular expression. Immutable.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/expected.hpp"
#include "realm/wamp_error.hpp"
#include "wamp/match/uri.hpp"

namespace re2 {
class RE2;
}  // namespace re2

namespace spillway::listen {

// The limit on RE2 instructions over all regular expressions of one session. A match takes at most
// one step per instruction and byte, so this bounds the cost of one publication.
inline constexpr std::size_t kMaxRegexSize = 2'000;

class Pattern {
 public:
  static Expected<Pattern, realm::WampError> parse(std::string text, std::string_view match,
                                                   const wamp::UriRules& rules);

  const std::string& text() const { return text_; }
  // Nullopt for a regular expression.
  std::optional<wamp::Match> match() const { return match_; }
  std::string_view match_name() const { return match_ ? wamp::name_of(*match_) : "regex"; }
  // These are zero unless it is a regular expression.
  std::size_t regex_size() const;
  std::size_t regex_memory() const { return regex_memory_; }

  // A regular expression must match the whole topic. Nothing matches the router's own topics.
  bool matches(std::string_view topic) const;

 private:
  Pattern(std::string text, std::optional<wamp::Match> match,
          std::shared_ptr<const re2::RE2> regex);

  std::string text_;
  std::optional<wamp::Match> match_;
  std::shared_ptr<const re2::RE2> regex_;
  std::size_t regex_memory_;
};

}  // namespace spillway::listen
