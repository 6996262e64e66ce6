// JSON's blanks and escapes. Any thread may call these.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace spillway::wamp::json {

constexpr bool is_blank(char c) { return c == ' ' || c == '\n' || c == '\r' || c == '\t'; }

// Something other than a blank must follow.
inline const char* skip_blanks(const char* at) {
  while (static_cast<unsigned char>(*at) <= ' ' && is_blank(*at)) ++at;
  return at;
}

// For each byte: its value as a hex digit, or a value that spoils any sum of four.
inline constexpr auto kHexValues = [] {
  std::array<std::int8_t, 256> values{};
  values.fill(-1);
  for (std::size_t n = 0; n < 10; ++n) values['0' + n] = static_cast<std::int8_t>(n);
  for (std::size_t n = 0; n < 6; ++n) {
    values['a' + n] = values['A' + n] = static_cast<std::int8_t>(10 + n);
  }
  return values;
}();

// For each byte: what it stands for after a backslash, or NUL.
inline constexpr auto kEscapeValues = [] {
  constexpr std::string_view kNames = "\"\\/bfnrt";
  constexpr std::string_view kValues = "\"\\/\b\f\n\r\t";
  std::array<char, 256> values{};
  for (std::size_t n = 0; n < kNames.size(); ++n) values[std::uint8_t(kNames[n])] = kValues[n];
  return values;
}();

// The value of four hex digits, or a negative number.
inline int code_unit_at(const char* digits) {
  const auto digit = [&](int index) { return int{kHexValues[std::uint8_t(digits[index])]}; };
  return digit(0) * 0x1000 | digit(1) * 0x100 | digit(2) * 0x10 | digit(3);
}
constexpr bool is_high_surrogate(int unit) { return unit >> 10 == 0xd800 >> 10; }
constexpr bool is_low_surrogate(int unit) { return unit >> 10 == 0xdc00 >> 10; }

struct Escape {
  std::size_t size = 0;  // zero if it is invalid, or half a surrogate pair
  std::uint32_t code_point = 0;
};

// `at` is a backslash, in a text that ends in a bracket.
inline Escape read_escape(const char* at, const char* end) {
  constexpr std::ptrdiff_t kUnitSize = 6;
  if (at[1] != 'u') {
    const auto value = static_cast<std::uint8_t>(kEscapeValues[std::uint8_t(at[1])]);
    return {value != 0 ? 2U : 0U, value};
  }
  const int unit = end - at > kUnitSize ? code_unit_at(at + 2) : -1;
  if (unit < 0 || is_low_surrogate(unit)) return {};
  if (!is_high_surrogate(unit)) return {kUnitSize, static_cast<std::uint32_t>(unit)};
  at += kUnitSize;
  const int low = end - at > kUnitSize && at[0] == '\\' && at[1] == 'u' ? code_unit_at(at + 2) : -1;
  if (!is_low_surrogate(low)) return {};
  return {2 * kUnitSize,
          static_cast<std::uint32_t>(0x10000 + ((unit & 0x3ff) << 10 | (low & 0x3ff)))};
}

}  // namespace spillway::wamp::json
