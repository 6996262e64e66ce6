// What recent URIs have matched. Among many patterns, a walk through the trie visits a node for
// nearly each character, and publications come back to the same topics. One thread owns it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string_view>

#include "wamp/short_text.hpp"

namespace spillway::wamp {

template <class T>
class MatchCache {
 public:
  // The patterns have changed.
  void forget_all() { ++generation_; }

  // Calls `visit(T&)` for each of the matches that `walk(visitor)` finds, and walks only if it does
  // not have them. `visit` may use the cache too.
  template <class Walk, class Visit>
  void for_each_match(std::string_view uri, Walk walk, Visit& visit) {
    if (uri.size() > kLongestUri) return walk(visit);
    Entry& entry = entries_[std::hash<std::string_view>{}(uri) % entries_.size()];
    Matches matches;
    if (entry.generation == generation_ && equal_short(uri, {entry.uri.data(), entry.size})) {
      matches = entry.matches;
      for (T* match : std::span(matches.values).first(matches.count)) visit(*match);
      return;
    }
    auto note_and_visit = [&](T& match) {
      if (matches.count < kMostMatches) matches.values[matches.count] = &match;
      ++matches.count;
      visit(match);
    };
    walk(note_and_visit);
    if (matches.count > kMostMatches) return;
    entry.generation = generation_;
    entry.matches = matches;
    entry.size = static_cast<std::uint8_t>(uri.copy(entry.uri.data(), kLongestUri));
  }

 private:
  // These make an entry two cache lines.
  static constexpr std::size_t kLongestUri = 79;
  static constexpr std::size_t kMostMatches = 4;

  struct Matches {
    std::size_t count = 0;
    std::array<T*, kMostMatches> values{};
  };

  struct alignas(64) Entry {
    std::uint64_t generation = 0;
    Matches matches;
    std::uint8_t size = 0;
    std::array<char, kLongestUri> uri{};
  };

  std::uint64_t generation_ = 1;
  std::array<Entry, 1024> entries_;
};

}  // namespace spillway::wamp
