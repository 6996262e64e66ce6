// Conversions to and from text: UTF-8, base64, numbers and names. Any thread may call these.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/simd.hpp"

namespace spillway {

bool is_long_utf8(std::string_view text);

// Checks short ASCII inline, because most keys and URIs are too short to be worth a library call.
inline bool is_utf8(std::string_view text) {
  if (text.size() > 256) return is_long_utf8(text);
  if (text.size() < kVec16Size) {
    std::uint64_t bits = 0;
    if (text.size() >= sizeof bits) {
      bits = load_word(text.data()) | load_word(text.data() + text.size() - sizeof bits);
    } else {
      for (const char byte : text) bits |= static_cast<unsigned char>(byte);
    }
    return (bits & 0x8080808080808080) == 0 || is_long_utf8(text);
  }
  const std::size_t last = text.size() - kVec16Size;
  Vec16 bits = load_vec16(text.data() + last);
  for (std::size_t at = 0; at < last; at += kVec16Size) bits |= load_vec16(text.data() + at);
  return high_bits(bits) == 0 || is_long_utf8(text);
}

// Returns nullopt unless the whole text is a decimal number that fits the type.
template <class Number>
std::optional<Number> parse_number(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc{} && end == text.end() ? std::optional(number) : std::nullopt;
}

inline std::uint64_t read_big_endian(std::string_view bytes) {
  std::uint64_t value = 0;
  for (const char byte : bytes) value = value << 8 | static_cast<unsigned char>(byte);
  return value;
}

// `names` are in the order of the enumerators.
template <class Enum>
std::optional<Enum> enum_named(const auto& names, std::string_view name) {
  const auto found = std::ranges::find(names, name);
  return found != names.end() ? std::optional(Enum(found - names.begin())) : std::nullopt;
}

std::string to_base64(std::string_view bytes);
std::optional<std::string> from_base64(std::string_view text);

// An integer as CBOR holds it: `magnitude`, big-endian, or -1 - `magnitude` if negative.
struct Bignum {
  bool negative = false;
  std::string magnitude;
};

// Conversion takes quadratic time, so a longer integer stays in its own serializer.
inline constexpr std::size_t kMaxIntegerDigits = 1250;

// Returns nullopt beyond kMaxIntegerDigits, not counting the sign.
std::optional<std::string> to_decimal(const Bignum& number);
Bignum from_decimal(std::string_view digits);

}  // namespace spillway
