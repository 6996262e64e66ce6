// The key that a client's state is kept under: a digest of its authid and its resume ID. The ID
// cannot be recovered from it, so it may be stored and sent to other nodes.
#pragma once

#include <array>
#include <string_view>

namespace spillway::resume {

struct Key {
  // Takes the leading bytes, and pads with zeros if there are too few.
  static Key from(std::string_view digest) {
    Key key;
    digest.copy(key.bytes.data(), key.bytes.size());
    return key;
  }
  std::string_view view() const { return {bytes.data(), bytes.size()}; }
  friend bool operator==(const Key& a, const Key& b) { return a.view() == b.view(); }
  friend bool operator<(const Key& a, const Key& b) { return a.view() < b.view(); }

  std::array<char, 16> bytes{};
};

}  // namespace spillway::resume
