#include "config/units.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <span>

namespace spillway::config {
namespace {

struct Unit {
  std::uint64_t factor;
  std::array<std::string_view, 4> names;  // the first is used for formatting
};

// From the largest down.
constexpr auto kSizeUnits = std::to_array<Unit>({
    {1ULL << 40, {"TiB"}},
    {1'000'000'000'000, {"TB"}},
    {1ULL << 30, {"GiB"}},
    {1'000'000'000, {"GB"}},
    {1ULL << 20, {"MiB"}},
    {1'000'000, {"MB"}},
    {1ULL << 10, {"KiB"}},
    {1'000, {"kB"}},
    {1, {"B", "byte", "bytes"}},
});

constexpr auto kTimeUnits = std::to_array<Unit>({
    {86'400'000, {"d", "day", "days"}},
    {3'600'000, {"h", "hr", "hour", "hours"}},
    {60'000, {"m", "min", "minute", "minutes"}},
    {1'000, {"s", "sec", "second", "seconds"}},
    {1, {"ms", "msec", "millisecond", "milliseconds"}},
});

// Larger than any setting allows, and small enough that a sum of one term per unit cannot overflow.
constexpr double kSaturated = 0x1p60;

// Removes the leading characters that `belongs` accepts, and returns them.
template <class Predicate>
std::string_view take_while(std::string_view& text, Predicate belongs) {
  const std::string_view taken{text.begin(), std::ranges::find_if_not(text, belongs)};
  text.remove_prefix(taken.size());
  return taken;
}

void skip_blanks(std::string_view& text) {
  take_while(text, [](char c) { return c == ' ' || c == '\t'; });
}

bool is_named(const Unit& unit, std::string_view word) {
  const auto lower = [](unsigned char c) { return std::tolower(c); };
  // A bare "M" could be months.
  if (word.empty() || word == "M") return false;
  return std::ranges::any_of(unit.names, [&](std::string_view name) {
    return std::ranges::equal(name, word, {}, lower, lower);
  });
}

// Consumes a number and its unit from `text`. Removes that unit and all larger ones from `units`.
std::optional<std::uint64_t> take_term(std::string_view& text, std::span<const Unit>& units) {
  skip_blanks(text);
  const auto digits = take_while(text, [](char c) { return (c >= '0' && c <= '9') || c == '.'; });
  skip_blanks(text);
  const auto word = take_while(text, [](unsigned char c) { return std::isalpha(c) != 0; });
  skip_blanks(text);

  double number = 0;
  const char* end = digits.data() + digits.size();
  const auto parsed = std::from_chars(digits.data(), end, number);
  const auto unit = std::ranges::find_if(units, [&](const Unit& u) { return is_named(u, word); });
  if (parsed.ec != std::errc{} || parsed.ptr != end || unit == units.end()) return std::nullopt;

  const double amount = std::round(number * static_cast<double>(unit->factor));
  // Reject a fraction that rounds to zero, because zero often means "off".
  if (amount == 0 && number != 0) return std::nullopt;
  units = {unit + 1, units.end()};
  return static_cast<std::uint64_t>(std::min(amount, kSaturated));
}

std::string format(std::uint64_t amount, std::span<const Unit> units) {
  const auto unit = std::ranges::find_if(units, [&](const Unit& u) {
    return u.factor == 1 || (amount != 0 && amount % u.factor == 0);
  });
  return std::to_string(amount / unit->factor) + std::string{unit->names.front()};
}

}  // namespace

std::optional<std::uint64_t> parse_size(std::string_view text) {
  if (text == "0") return 0;
  std::span<const Unit> units = kSizeUnits;
  const auto bytes = take_term(text, units);
  return text.empty() ? bytes : std::nullopt;
}

std::optional<std::chrono::milliseconds> parse_duration(std::string_view text) {
  std::chrono::milliseconds total{0};
  if (text == "0") return total;
  std::span<const Unit> units = kTimeUnits;
  do {
    const auto term = take_term(text, units);
    if (!term) return std::nullopt;
    total += std::chrono::milliseconds{static_cast<std::int64_t>(*term)};
  } while (!text.empty());
  return total;
}

std::string format_size(std::uint64_t bytes) { return format(bytes, kSizeUnits); }

std::string format_duration(std::chrono::milliseconds duration) {
  return format(static_cast<std::uint64_t>(duration.count()), kTimeUnits);
}

}  // namespace spillway::config
