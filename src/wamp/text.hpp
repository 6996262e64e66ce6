// UTF-8, base64 and big integers, by way of simdjson and OpenSSL. Any thread may call these.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "wamp/lanes.hpp"

namespace spillway::wamp {

bool is_long_utf8(std::string_view text);

// Short ASCII, which most keys and URIs are, is not worth a call into the library.
inline bool is_utf8(std::string_view text) {
  if (text.size() > 256) return is_long_utf8(text);
  if (text.size() < kLanes) {
    std::uint64_t bits = 0;
    if (text.size() >= sizeof bits) {
      bits = load_word(text.data()) | load_word(text.data() + text.size() - sizeof bits);
    } else {
      for (const char byte : text) bits |= static_cast<unsigned char>(byte);
    }
    return (bits & 0x8080808080808080) == 0 || is_long_utf8(text);
  }
  const std::size_t last = text.size() - kLanes;
  Lanes bits = load_lanes(text.data() + last);
  for (std::size_t at = 0; at < last; at += kLanes) bits |= load_lanes(text.data() + at);
  return high_bits(bits) == 0 || is_long_utf8(text);
}

std::string to_base64(std::string_view bytes);
std::optional<std::string> from_base64(std::string_view text);

// An integer as CBOR holds it: `magnitude`, big-endian, or -1 - `magnitude` if negative.
struct Bignum {
  bool negative = false;
  std::string magnitude;
};

std::string to_decimal(const Bignum& number);
Bignum from_decimal(std::string_view digits);

}  // namespace spillway::wamp
