// A low-level CBOR parser, which consumes item heads and strings from a byte range.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <string>
#include <string_view>

#include "base/text.hpp"
#include "wamp/codec/cbor.hpp"
#include "wamp/codec/value_handler.hpp"

namespace spillway::wamp::cbor {

// Tags that add nothing to their content: Uint8Array, Uint8ClampedArray, a set, JavaScript's Map,
// and "this is CBOR".
constexpr bool is_transparent(std::uint64_t tag) {
  return tag == 64 || tag == 68 || tag == 258 || tag == 259 || tag == 55799;
}

// A float of 2, 4 or 8 bytes.
inline double to_double(std::uint64_t bits, std::size_t size) {
  if (size == sizeof(double)) return std::bit_cast<double>(bits);
  if (size == sizeof(float)) return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
  const auto exponent = static_cast<int>(bits >> 10 & 0x1f);
  const auto fraction = static_cast<double>(bits & 0x3ff);
  double value =
      exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(fraction + 1024, exponent - 25);
  if (exponent == 0x1f) value = fraction == 0 ? HUGE_VAL : std::numeric_limits<double>::quiet_NaN();
  return (bits & 0x8000) != 0 ? -value : value;
}

struct Head {
  Major major{};
  unsigned info = 0;
  std::uint64_t argument = 0;
  const char* start = nullptr;

  bool indefinite() const { return info == kIndefinite; }
  bool is_float() const { return major == Major::simple && info >= kTwoBytes; }
  double as_float() const { return to_double(argument, std::size_t{1} << (info - kOneByte)); }
  bool is_bignum() const {
    return major == Major::tag &&
           (argument == kPositiveBignumTag || argument == kNegativeBignumTag);
  }
};

// A method that returns false has set fault().
class Parser {
 public:
  explicit Parser(std::string_view bytes) : rest_(bytes) {}

  ParseError fault() const { return fault_; }
  std::string_view rest() const { return rest_; }
  void continue_at(std::string_view rest) { rest_ = rest; }

  bool fail(ParseError fault) {
    fault_ = fault;
    return false;
  }

  bool read_head(Head& head) {
    do {
      if (!read_any_head(head)) return false;
    } while (head.major == Major::tag && is_transparent(head.argument));
    return true;
  }

  // Whether the list, dictionary or chunked string that `head` began has another item.
  bool has_next(Head& head) {
    if (!head.indefinite()) return head.argument-- != 0;
    if (!rest_.starts_with(first_byte(Major::simple, kIndefinite))) return true;
    rest_.remove_prefix(1);
    return false;
  }

  // The content lasts until the next call.
  bool read_string(Head head, std::string_view& content) {
    if (!head.indefinite()) return take(head.argument, content);
    joined_.clear();
    for (Head chunk; has_next(head); joined_ += content) {
      if (!read_any_head(chunk)) return false;
      if (chunk.major != head.major || chunk.indefinite()) return fail(ParseError::malformed);
      if (!take(chunk.argument, content)) return false;
      if (head.major == Major::text && !is_utf8(content)) return fail(ParseError::bad_text);
    }
    content = joined_;
    return true;
  }

  // Reads the bytes after a bignum's tag, and strips leading zeros.
  bool read_magnitude(std::string_view& magnitude) {
    Head head;
    if (!read_head(head)) return false;
    if (head.major != Major::bytes) return fail(ParseError::malformed);
    if (!read_string(head, magnitude)) return false;
    while (magnitude.starts_with('\0')) magnitude.remove_prefix(1);
    return true;
  }

 private:
  bool take(std::uint64_t size, std::string_view& bytes) {
    if (size > rest_.size()) return fail(ParseError::truncated);
    bytes = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return true;
  }

  bool read_any_head(Head& head) {
    std::string_view bytes;
    if (!take(1, bytes)) return false;
    const unsigned first = static_cast<unsigned char>(bytes.front());
    head = {static_cast<Major>(first >> 5), first & 0x1f, first & 0x1f, bytes.data()};
    if (head.info < kOneByte) return true;
    if (head.info > kEightBytes) {
      const bool has_length = head.major >= Major::bytes && head.major <= Major::dictionary;
      return (head.indefinite() && has_length) || fail(ParseError::malformed);
    }
    if (!take(1U << (head.info - kOneByte), bytes)) return false;
    head.argument = read_big_endian(bytes);
    return true;
  }

  std::string_view rest_;
  std::string joined_;
  ParseError fault_ = ParseError::refused;
};

// In decimal, -1 - `argument`.
inline std::string negative_digits(std::uint64_t argument) {
  return argument == UINT64_MAX ? "-18446744073709551616" : '-' + std::to_string(argument + 1);
}

}  // namespace spillway::wamp::cbor
