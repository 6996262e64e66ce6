#include "wamp/match/uri.hpp"

#include <algorithm>
#include <array>
#include <string>

#include "base/simd.hpp"
#include "base/text.hpp"

namespace spillway::wamp {
namespace {

constexpr std::array<std::string_view, 3> kMatchNames{"exact", "prefix", "wildcard"};

// The character classes of a URI's bytes, as bit flags.
constexpr unsigned kDot = 1;
constexpr unsigned kNotStrict = 2;
constexpr unsigned kNotAscii = 4;
constexpr unsigned kBlank = 8;
constexpr unsigned kHash = 16;
constexpr unsigned kNul = 32;

constexpr auto kTraits = [] {
  std::array<std::uint8_t, 256> traits{};
  const auto mark = [&](std::string_view bytes, std::uint8_t trait) {
    for (const char byte : bytes) traits[static_cast<unsigned char>(byte)] = trait;
  };
  std::fill(traits.begin(), traits.begin() + 128, kNotStrict);
  std::fill(traits.begin() + 128, traits.end(), kNotStrict | kNotAscii);
  mark("abcdefghijklmnopqrstuvwxyz0123456789_", 0);
  mark(".", kDot);
  mark(" \t\n\v\f\r\x1c\x1d\x1e\x1f", kBlank);
  mark("#", kHash);
  // In JSON, a URI that began with one would turn into bytes.
  traits[0] = kNul;
  return traits;
}();

// What `\s` matches past ASCII in Python or in JavaScript, whose clients check URIs with it.
bool has_unicode_blank(std::string_view uri) {
  constexpr std::array<std::string_view, 20> kBlanks{
      "\u0085", "\u00a0", "\u1680", "\u2000", "\u2001", "\u2002", "\u2003",
      "\u2004", "\u2005", "\u2006", "\u2007", "\u2008", "\u2009", "\u200a",
      "\u2028", "\u2029", "\u202f", "\u205f", "\u3000", "\ufeff"};
  return std::any_of(kBlanks.begin(), kBlanks.end(), [&](std::string_view blank) {
    return uri.find(blank) != std::string_view::npos;
  });
}

std::optional<Failure> check_characters(std::string_view uri, unsigned traits, bool strict) {
  const bool is_ascii = (traits & kNotAscii) == 0;
  if (!is_ascii && !is_utf8(uri)) return Failure{"the URI is not valid UTF-8"};
  if ((traits & kBlank) != 0 || (!is_ascii && has_unicode_blank(uri))) {
    return Failure{"the URI contains whitespace"};
  }
  if ((traits & kHash) != 0) return Failure{"the URI contains '#'"};
  if ((traits & kNul) != 0) return Failure{"the URI contains a NUL character"};
  if (strict && (traits & kNotStrict) != 0) {
    return Failure{"a strict URI has only lower-case letters, digits, '_' and dots"};
  }
  return std::nullopt;
}

// The fast path for the loose rules, eight bytes at a time. It accepts a URI that has only ASCII
// above '#' and no empty component. The words overlap, so that any two adjacent bytes share one.
bool is_valid_fast(std::string_view uri) {
  constexpr std::uint64_t kOnes = 0x0101010101010101;
  const auto faults_at = [uri](std::size_t at) {
    const std::uint64_t word = load_word(uri.data() + at);
    const std::uint64_t not_dot = word ^ kOnes * '.';
    const std::uint64_t not_two_dots = not_dot | not_dot >> 8U | std::uint64_t{1} << 56U;
    return word | (word - kOnes * ('#' + 1)) | (not_two_dots - kOnes);
  };
  if (uri.size() < sizeof kOnes || uri.front() == '.' || uri.back() == '.') return false;
  const std::size_t last = uri.size() - sizeof kOnes;
  std::uint64_t faults = faults_at(last);
  for (std::size_t at = 0; at < last; at += sizeof kOnes - 1) faults |= faults_at(at);
  return (faults & kOnes * 0x80) == 0;
}

[[gnu::noinline]] std::optional<Failure> check_uri_slow(std::string_view uri, const UriRules& rules,
                                                        Match match) {
  if (uri.size() > rules.max_length) {
    return Failure{"the URI has " + std::to_string(uri.size()) + " bytes, and the limit is " +
                   std::to_string(rules.max_length)};
  }
  unsigned traits = 0;
  unsigned repeated = 0;
  unsigned previous = kDot;
  for (const char byte : uri) {
    const unsigned current = kTraits[static_cast<unsigned char>(byte)];
    traits |= current;
    repeated |= current & previous;
    previous = current;
  }
  if (match == Match::exact) repeated |= previous;
  if (match != Match::wildcard && (repeated & kDot) != 0) {
    return Failure{uri.empty() ? "the URI is empty" : "the URI has an empty component"};
  }
  if ((traits & ~kDot) == 0) return std::nullopt;
  return check_characters(uri, traits, rules.strict);
}

bool matches_wildcard(std::string_view pattern, std::string_view uri) {
  while (true) {
    const std::string_view wanted = first_component(pattern);
    const std::string_view found = first_component(uri);
    if (!wanted.empty() && wanted != found) return false;
    pattern.remove_prefix(wanted.size());
    uri.remove_prefix(found.size());
    if (pattern.empty() || uri.empty()) return pattern.empty() && uri.empty();
    pattern.remove_prefix(1);
    uri.remove_prefix(1);
  }
}

}  // namespace

std::string_view name_of(Match match) { return kMatchNames[static_cast<std::size_t>(match)]; }

std::optional<Match> match_named(std::string_view name) {
  return enum_named<Match>(kMatchNames, name);
}

std::optional<Failure> check_uri(std::string_view uri, const UriRules& rules, Match match) {
  if (!rules.strict && uri.size() <= rules.max_length && is_valid_fast(uri)) return std::nullopt;
  return check_uri_slow(uri, rules, match);
}

bool matches(Match match, std::string_view pattern, std::string_view uri) {
  if (match == Match::exact) return uri == pattern;
  return match == Match::prefix ? uri.starts_with(pattern) : matches_wildcard(pattern, uri);
}

}  // namespace spillway::wamp
