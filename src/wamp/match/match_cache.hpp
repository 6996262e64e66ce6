// Caches the patterns that recent URIs matched. With many patterns, a trie walk visits a node for
// nearly every character, and publications tend to repeat topics. Owned by one thread.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string_view>

#include "base/short_text.hpp"

namespace spillway::wamp {

template <class T>
class MatchCache {
 public:
  // Call this when the patterns have changed.
  void invalidate() { ++generation_; }

  // Calls `visit(T&)` for each match. On a cache miss, `walk(visitor)` finds the matches. `visit`
  // may use the cache too.
  template <class Walk, class Visit>
  void for_each_match(std::string_view uri, Walk walk, Visit& visit) {
    if (uri.size() > kMaxUriLength) return walk(visit);
    Entry& entry = entries_[std::hash<std::string_view>{}(uri) % entries_.size()];
    Matches matches;
    if (entry.generation == generation_ && equal_short(uri, {entry.uri.data(), entry.size})) {
      matches = entry.matches;
      for (T* match : std::span(matches.values).first(matches.count)) visit(*match);
      return;
    }
    auto note_and_visit = [&](T& match) {
      if (matches.count < kMaxMatches) matches.values[matches.count] = &match;
      ++matches.count;
      visit(match);
    };
    walk(note_and_visit);
    if (matches.count > kMaxMatches) return;
    entry.generation = generation_;
    entry.matches = matches;
    entry.size = static_cast<std::uint8_t>(uri.copy(entry.uri.data(), kMaxUriLength));
  }

 private:
  // These make an entry two cache lines.
  static constexpr std::size_t kMaxUriLength = 79;
  static constexpr std::size_t kMaxMatches = 4;

  struct Matches {
    std::size_t count = 0;
    std::array<T*, kMaxMatches> values{};
  };

  struct alignas(64) Entry {
    std::uint64_t generation = 0;
    Matches matches;
    std::uint8_t size = 0;
    std::array<char, kMaxUriLength> uri{};
  };

  std::uint64_t generation_ = 1;
  std::array<Entry, 1024> entries_;
};

}  // namespace spillway::wamp
