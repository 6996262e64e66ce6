// The CBOR constants (RFC 8949) that the reader and the writer share.
#pragma once

#include <cstdint>

namespace spillway::wamp::cbor {

// The top three bits of an item's first byte.
enum class Major : std::uint8_t {
  unsigned_integer,
  negative,
  bytes,
  text,
  list,
  dictionary,
  tag,
  simple
};

// The low five bits. From kOneByte to kEightBytes, an argument of 1, 2, 4 or 8 bytes follows.
inline constexpr unsigned kFalse = 20;
inline constexpr unsigned kTrue = 21;
inline constexpr unsigned kNull = 22;
inline constexpr unsigned kUndefined = 23;
inline constexpr unsigned kOneByte = 24;
inline constexpr unsigned kTwoBytes = 25;
inline constexpr unsigned kFourBytes = 26;
inline constexpr unsigned kEightBytes = 27;
inline constexpr unsigned kIndefinite = 31;

inline constexpr std::uint64_t kDateTimeTag = 0;
inline constexpr std::uint64_t kPositiveBignumTag = 2;
inline constexpr std::uint64_t kNegativeBignumTag = 3;

constexpr char first_byte(Major major, unsigned info) {
  return static_cast<char>(static_cast<unsigned>(major) << 5 | info);
}

}  // namespace spillway::wamp::cbor
