// Helpers for 16-byte SIMD vectors, which every x86-64 and AArch64 processor has. These are values,
// which any thread may use.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#ifdef __SSE2__
#include <emmintrin.h>
#else
#include <boost/endian/conversion.hpp>
#endif

namespace spillway {

// Signed, so that a non-ASCII byte is negative. A comparison sets all bits of each matching lane.
using Vec16 [[gnu::vector_size(16)]] = signed char;

inline constexpr std::size_t kVec16Size = sizeof(Vec16);

inline Vec16 load_vec16(const char* bytes) {
  Vec16 chunk;
  std::memcpy(&chunk, bytes, kVec16Size);
  return chunk;
}

// Loads eight bytes, for input that is too short for a Vec16.
inline std::uint64_t load_word(const char* bytes) {
  std::uint64_t word = 0;
  std::memcpy(&word, bytes, sizeof word);
  return word;
}

inline void store_vec16(char* bytes, Vec16 chunk) { std::memcpy(bytes, &chunk, kVec16Size); }

// The highest bit of each lane, with the first lane's in the lowest place.
inline unsigned high_bits(Vec16 chunk) {
#ifdef __SSE2__
  return static_cast<unsigned>(_mm_movemask_epi8(reinterpret_cast<__m128i>(chunk)));
#else
  // The multiplication gathers a word's eight high bits in its top byte.
  const auto of_word = [&](std::size_t offset) {
    const std::uint64_t word =
        boost::endian::native_to_little(load_word(reinterpret_cast<const char*>(&chunk) + offset));
    return static_cast<unsigned>((word & 0x8080808080808080) * 0x0002040810204081 >> 56);
  };
  return of_word(0) | of_word(8) << 8;
#endif
}

}  // namespace spillway
