// Sixteen bytes at a time, in the vector registers that every x86-64 and AArch64 processor has.
// These are values, which any thread may use.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace spillway::wamp {

// Signed, so that a byte past ASCII is below zero. A comparison fills each lane where it holds.
using Lanes [[gnu::vector_size(16)]] = signed char;

inline constexpr std::size_t kLanes = sizeof(Lanes);

inline Lanes load_lanes(const char* bytes) {
  Lanes lanes;
  std::memcpy(&lanes, bytes, kLanes);
  return lanes;
}

// Half as many, for what is too short for lanes.
inline std::uint64_t load_word(const char* bytes) {
  std::uint64_t word = 0;
  std::memcpy(&word, bytes, sizeof word);
  return word;
}

inline void store_lanes(char* bytes, Lanes lanes) { std::memcpy(bytes, &lanes, kLanes); }

// The highest bit of each lane, with the first lane's in the lowest place.
inline unsigned high_bits(Lanes lanes) {
#ifdef __SSE2__
  return static_cast<unsigned>(_mm_movemask_epi8(reinterpret_cast<__m128i>(lanes)));
#else
  unsigned bits = 0;
  for (unsigned lane = 0; lane < kLanes; ++lane) bits |= (lanes[lane] < 0 ? 1U : 0U) << lane;
  return bits;
#endif
}

}  // namespace spillway::wamp
