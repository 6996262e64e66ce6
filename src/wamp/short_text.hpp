// Copies and compares text that is usually as short as a URI, where a call into the C library would
// cost more than the work. Any thread may call these.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "wamp/lanes.hpp"

namespace spillway::wamp {

// Returns the end of the copy. The two pieces overlap unless the size is just twice theirs.
inline char* copy_short(char* out, std::string_view text) {
  const auto in_two_pieces = [&](std::size_t piece) {
    const std::size_t last = text.size() - piece;
    std::memcpy(out, text.data(), piece);
    std::memcpy(out + last, text.data() + last, piece);
    return out + text.size();
  };
  if (text.size() >= kLanes && text.size() <= 2 * kLanes) return in_two_pieces(kLanes);
  if (text.size() >= kLanes / 2 && text.size() < kLanes) return in_two_pieces(kLanes / 2);
  return std::copy(text.begin(), text.end(), out);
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

}  // namespace spillway::wamp
