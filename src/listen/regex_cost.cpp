#include "listen/regex_cost.hpp"

#include <algorithm>
#include <charconv>

#include "base/log.hpp"

namespace spillway::listen {
namespace {

// RE2 expands these two before it applies its own limit. A class has hundreds of ranges.
constexpr std::size_t kMaxUnicodeClasses = 16;
constexpr std::size_t kMaxRepetitions = 4'000;

struct Expansions {
  std::size_t unicode_classes = 0;
  std::size_t repetitions = 0;
};

// The larger count of a repetition whose brace is followed by `rest`. Zero if it is none, or is so
// large that RE2 refuses it.
std::size_t count_after_brace(std::string_view rest) {
  const char* end = rest.data() + rest.size();
  std::uint16_t low = 0;
  std::uint16_t high = 0;
  const char* next = std::from_chars(rest.data(), end, low).ptr;
  if (next != end && *next == ',') std::from_chars(next + 1, end, high);
  return std::max(low, high);
}

// It also counts what only looks like these, inside brackets or \Q...\E.
Expansions expansions_in(std::string_view text) {
  Expansions found;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const std::string_view rest = text.substr(at);
    if (rest.starts_with("\\p") || rest.starts_with("\\P")) ++found.unicode_classes;
    if (rest.starts_with('{')) found.repetitions += count_after_brace(rest.substr(1));
    if (rest.starts_with('\\')) at += rest.starts_with("\\x{") ? 2U : 1U;
  }
  return found;
}

}  // namespace

std::optional<Failure> check_regex_text(std::string_view text, std::size_t max_length) {
  const auto too_many = [](std::size_t count, std::string_view what, std::size_t limit) {
    return Failure{
        fmt::format("the regular expression has {} {}, and the limit is {}", count, what, limit)};
  };
  if (text.size() > max_length) return too_many(text.size(), "bytes", max_length);
  const auto [classes, repetitions] = expansions_in(text);
  if (classes > kMaxUnicodeClasses) return too_many(classes, "Unicode classes", kMaxUnicodeClasses);
  if (repetitions > kMaxRepetitions)
    return too_many(repetitions, "counted repetitions", kMaxRepetitions);
  return std::nullopt;
}

// A full match uses about half of RE2's budget. The parsed expression is kept outside of it.
std::size_t regex_memory(std::string_view text) {
  constexpr std::size_t kPerByte = 64;
  constexpr std::size_t kPerUnicodeClass = std::size_t{8} << 10;
  return kRegexMaxMem / 2 + kPerByte * text.size() +
         kPerUnicodeClass * expansions_in(text).unicode_classes;
}

}  // namespace spillway::listen
