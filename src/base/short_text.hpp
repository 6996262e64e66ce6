// Copies and compares text that is usually as short as a URI, where a call into the C library would
// cost more than the work. Any thread may call these.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "base/simd.hpp"

namespace spillway {

// Returns the end of the copy. It copies two fixed-size pieces, which may overlap.
inline char* copy_short(char* out, std::string_view text) {
  const auto in_two_pieces = [&](std::size_t piece) {
    const std::size_t last = text.size() - piece;
    std::memcpy(out, text.data(), piece);
    std::memcpy(out + last, text.data() + last, piece);
    return out + text.size();
  };
  if (text.size() > 2 * kVec16Size) return std::copy(text.begin(), text.end(), out);
  if (text.size() >= kVec16Size) return in_two_pieces(kVec16Size);
  if (text.size() >= 8) return in_two_pieces(8);
  if (text.size() >= 4) return in_two_pieces(4);
  if (text.size() >= 2) return in_two_pieces(2);
  return text.empty() ? out : in_two_pieces(1);
}

inline bool equal_short(std::string_view a, std::string_view b) {
  constexpr std::size_t kWord = sizeof(std::uint64_t);
  if (a.size() != b.size()) return false;
  if (a.size() < kWord || a.size() > 4 * kWord) return a == b;
  const std::size_t last = a.size() - kWord;
  std::uint64_t difference = load_word(a.data() + last) ^ load_word(b.data() + last);
  for (std::size_t at = 0; at < last; at += kWord) {
    difference |= load_word(a.data() + at) ^ load_word(b.data() + at);
  }
  return difference == 0;
}

}  // namespace spillway
