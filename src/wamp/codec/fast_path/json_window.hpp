// Classifies 64 bytes of JSON into bit masks, with the first byte in the lowest bit. There is one
// classifier for each instruction set, and they give the same masks. Any thread may call them.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "base/simd.hpp"

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace spillway::wamp::json {

using Mask = std::uint64_t;
inline constexpr std::size_t kWindowSize = 64;

// The 64 bytes from `at`, in a text that runs from `begin` to `end`. Those past its end are NUL, or
// in no mask at all.
class BoundedWindow {
 public:
  BoundedWindow(const char* at, const char* begin, const char* end) : bytes_(at) {
    const auto size = static_cast<std::size_t>(end - at);
    if (size >= kWindowSize) return;
    if (static_cast<std::size_t>(end - begin) >= kWindowSize) {
      bytes_ = end - kWindowSize;
      shift_ = kWindowSize - size;
      return;
    }
    copy_.fill(0);
    std::memcpy(copy_.data(), at, size);
    bytes_ = copy_.data();
  }
  BoundedWindow(const BoundedWindow&) = delete;
  BoundedWindow& operator=(const BoundedWindow&) = delete;

 protected:
  const char* bytes_;
  std::size_t shift_ = 0;  // how far `bytes_` lies before the window

 private:
  std::array<char, kWindowSize> copy_;
};

class PortableWindow : BoundedWindow {
 public:
  using BoundedWindow::BoundedWindow;

  Mask equal(signed char byte) const {
    return where([=](Vec16 chunk) { return chunk == byte; });
  }
  // Whether the bits in `care` are those of `byte`.
  Mask equal(signed char byte, signed char care) const {
    return where([=](Vec16 chunk) { return (chunk & care) == byte; });
  }
  Mask between(signed char low, signed char high) const {
    return where([=](Vec16 chunk) { return (chunk >= low) & (chunk <= high); });
  }
  Mask non_ascii() const {
    return where([](Vec16 chunk) { return chunk; });
  }
  // A quote, a backslash, a control character or a byte that is not ASCII. Flipping one bit puts
  // the quote just above the controls, and the space above that.
  Mask special_in_text() const {
    return where([](Vec16 chunk) { return ((chunk ^ 2) <= ' ') | (chunk == '\\'); });
  }

  // Sets each bit that has an odd number of bits at or below it.
  static Mask prefix_parity(Mask bits) {
#pragma GCC unroll 6
    for (std::size_t shift = 1; shift < kWindowSize; shift *= 2) bits ^= bits << shift;
    return bits;
  }

 private:
  Mask where(const auto& test) const {
    Mask mask = 0;
#pragma GCC unroll 4
    for (std::size_t at = 0; at < kWindowSize; at += kVec16Size) {
      mask |= Mask{high_bits(test(load_vec16(bytes_ + at)))} << at;
    }
    return mask >> shift_;
  }
};

#ifdef __x86_64__

#define SPILLWAY_AVX2 gnu::target("avx2,bmi,bmi2,lzcnt,pclmul")
#define SPILLWAY_AVX512 gnu::target("avx512bw,avx2,bmi,bmi2,lzcnt,pclmul")

// NOLINTBEGIN(portability-simd-intrinsics): PortableWindow serves every other processor.
class Avx2Window : BoundedWindow {
 public:
  using BoundedWindow::BoundedWindow;

  [[SPILLWAY_AVX2]] Mask equal(char byte) const {
    const __m256i wanted = _mm256_set1_epi8(byte);
    return join(_mm256_cmpeq_epi8(half(0), wanted), _mm256_cmpeq_epi8(half(1), wanted));
  }
  [[SPILLWAY_AVX2]] Mask equal(char byte, char care) const {
    const __m256i wanted = _mm256_set1_epi8(byte);
    const __m256i bits = _mm256_set1_epi8(care);
    return join(_mm256_cmpeq_epi8(half(0) & bits, wanted),
                _mm256_cmpeq_epi8(half(1) & bits, wanted));
  }
  // Moves the range to the bottom of the signed numbers, as there is no unsigned comparison.
  [[SPILLWAY_AVX2]] Mask between(char low, char high) const {
    const __m256i shift = _mm256_set1_epi8(static_cast<char>(INT8_MIN - low));
    const __m256i above = _mm256_set1_epi8(static_cast<char>(INT8_MIN + 1 + high - low));
    return join(_mm256_cmpgt_epi8(above, _mm256_add_epi8(half(0), shift)),
                _mm256_cmpgt_epi8(above, _mm256_add_epi8(half(1), shift)));
  }
  [[SPILLWAY_AVX2]] Mask non_ascii() const { return join(half(0), half(1)); }
  [[SPILLWAY_AVX2]] Mask special_in_text() const {
    return join(special_in_text(half(0)), special_in_text(half(1)));
  }

  [[SPILLWAY_AVX2]] static Mask prefix_parity(Mask bits) {
    const __m128i factor = _mm_cvtsi64_si128(static_cast<long long>(bits));
    return static_cast<Mask>(_mm_cvtsi128_si64(_mm_clmulepi64_si128(factor, _mm_set1_epi8(-1), 0)));
  }

 private:
  [[SPILLWAY_AVX2]] __m256i half(std::size_t index) const {
    return _mm256_loadu_si256(reinterpret_cast<const __m256i*>(bytes_) + index);
  }
  [[SPILLWAY_AVX2]] static __m256i special_in_text(__m256i bytes) {
    return _mm256_cmpgt_epi8(_mm256_set1_epi8(' ' + 1), bytes ^ _mm256_set1_epi8(2)) |
           _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8('\\'));
  }
  [[SPILLWAY_AVX2]] Mask join(__m256i low, __m256i high) const {
    return (static_cast<std::uint32_t>(_mm256_movemask_epi8(low)) |
            Mask{static_cast<std::uint32_t>(_mm256_movemask_epi8(high))} << 32) >>
           shift_;
  }
};

class Avx512Window {
 public:
  [[SPILLWAY_AVX512]] Avx512Window(const char* at, const char* /*begin*/, const char* end)
      : bytes_(end - at >= std::ptrdiff_t{kWindowSize}
                   ? _mm512_loadu_si512(at)
                   : _mm512_maskz_loadu_epi8((Mask{1} << (end - at)) - 1, at)) {}

  [[SPILLWAY_AVX512]] Mask equal(char byte) const {
    return in_register(_mm512_cmpeq_epi8_mask(bytes_, _mm512_set1_epi8(byte)));
  }
  [[SPILLWAY_AVX512]] Mask equal(char byte, char care) const {
    return in_register(
        _mm512_cmpeq_epi8_mask(bytes_ & _mm512_set1_epi8(care), _mm512_set1_epi8(byte)));
  }
  [[SPILLWAY_AVX512]] Mask between(char low, char high) const {
    return in_register(_mm512_cmple_epu8_mask(_mm512_sub_epi8(bytes_, _mm512_set1_epi8(low)),
                                              _mm512_set1_epi8(static_cast<char>(high - low))));
  }
  [[SPILLWAY_AVX512]] Mask non_ascii() const { return in_register(_mm512_movepi8_mask(bytes_)); }
  [[SPILLWAY_AVX512]] Mask special_in_text() const {
    return _mm512_cmple_epi8_mask(bytes_ ^ _mm512_set1_epi8(2), _mm512_set1_epi8(' ')) |
           equal('\\');
  }

  [[SPILLWAY_AVX512]] static Mask prefix_parity(Mask bits) {
    return Avx2Window::prefix_parity(bits);
  }

 private:
  // Left to itself, the compiler moves masks back to the vector unit to combine them, and each such
  // trip stalls the processor.
  static Mask in_register(Mask mask) {
    asm("" : "+r"(mask));
    return mask;
  }

  alignas(kWindowSize) __m512i bytes_;
};
// NOLINTEND(portability-simd-intrinsics)

#endif

}  // namespace spillway::wamp::json
