// Writes integers in decimal, eight digits at a time. Every JSON event carries a random id of about
// sixteen, for which std::to_chars takes five times the instructions. Any thread may call it.
#pragma once

#include <bit>
#include <boost/endian/conversion.hpp>
#include <cstddef>
#include <cstdint>

namespace spillway {

// How many bytes write_decimal() may overwrite, which is more than the digits.
inline constexpr std::size_t kDecimalBufferSize = 24;

namespace decimal {

inline constexpr std::uint64_t kGroup = 100'000'000;

// A digit in each byte, with the first in the lowest. Each step halves every field of the word, and
// divides them all at once by multiplying: by 100 as 10486 / 2^20, and by 10 as 103 / 2^10.
constexpr std::uint64_t spread(std::uint64_t group) {
  const std::uint64_t fours = group / 10'000 | (group % 10'000) << 32U;
  const std::uint64_t hundreds = (fours * 10'486 >> 20U) & 0x0000'007f'0000'007f;
  const std::uint64_t twos = hundreds | (fours - 100 * hundreds) << 16U;
  const std::uint64_t tens = (twos * 103 >> 10U) & 0x000f'000f'000f'000f;
  return tens | (twos - 10 * tens) << 8U;
}

inline char* put(char* out, std::uint64_t digits, int skipped) {
  boost::endian::store_little_u64(reinterpret_cast<unsigned char*>(out),
                                  (digits | 0x3030'3030'3030'3030) >> (8 * skipped));
  return out + 8 - skipped;
}

// Writes a non-zero group without its leading zeros.
inline char* put_first(char* out, std::uint64_t group) {
  const std::uint64_t digits = spread(group);
  return put(out, digits, std::countr_zero(digits) / 8);
}

}  // namespace decimal

// Returns the end of the digits.
inline char* write_decimal(char* out, std::uint64_t value) {
  using namespace decimal;
  if (value < 10) {
    *out = static_cast<char>('0' + value);
    return out + 1;
  }
  if (value < kGroup) return put_first(out, value);
  const std::uint64_t high = value / kGroup;
  out = high < kGroup ? put_first(out, high)
                      : put(put_first(out, high / kGroup), spread(high % kGroup), 0);
  return put(out, spread(value % kGroup), 0);
}

}  // namespace spillway
