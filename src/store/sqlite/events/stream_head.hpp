// A stream's row: what it retains, and how far it is indexed. Called inside a transaction.
#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "store/sqlite/database.hpp"

namespace spillway::store::sqlite {

// A stream is summarised and indexed in blocks of this many events.
inline constexpr Sequence kBlockEvents = 1000;
inline constexpr std::size_t kIndexLevels = 5;

struct StreamHead {
  static constexpr unsigned kSequenceBits = 48;
  static constexpr Sequence kSequenceMask = (Sequence{1} << kSequenceBits) - 1;

  // These throw DamagedRecord. An unknown stream gets an empty head.
  static StreamHead load(Database& database, const std::string& stream);
  static void check_all(Database& database);
  static std::vector<std::string> names(Database& database);

  // Gives a new stream its row and id.
  void insert(Database& database, const std::string& stream);
  void save(Database& database, const std::string& stream) const;

  // An event's key among those of all streams.
  std::uint64_t position(Sequence sequence) const {
    return id << kSequenceBits | std::min(sequence, kSequenceMask);
  }

  std::uint64_t id = 0;  // zero until the stream has a row
  SequenceRange retained;
  std::uint64_t bytes = 0;
  // For each level of the topic index, the last sequence that its finished runs cover.
  std::array<Sequence, kIndexLevels> indexed{};
};

inline bool is_empty(SequenceRange range) { return range.first > range.last; }
inline bool contains(SequenceRange range, Sequence sequence) {
  return sequence >= range.first && sequence <= range.last;
}
inline SequenceRange intersection(SequenceRange a, SequenceRange b) {
  return {std::max(a.first, b.first), std::min(a.last, b.last)};
}

}  // namespace spillway::store::sqlite
