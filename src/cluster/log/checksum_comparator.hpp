// Compares this node's checksum in each checksum round with those that the other nodes report. It
// does no I/O, and belongs to one thread.
#pragma once

#include "cluster/log/format.hpp"

namespace spillway::cluster::replicated {

class ChecksumComparator {
 public:
  enum class Outcome : std::uint8_t { agreed, outvoted, tied };
  struct RoundResult {
    Outcome outcome;
    Sequence round_id;
    Position position;
    std::size_t matching, differing;  // counts of other nodes
  };

  // A round has its result after `reply_timeout`. A tie waits ten times as long for a late report.
  // Until then, late reports can also overturn an agreement.
  explicit ChecksumComparator(Duration reply_timeout) : reply_timeout_(reply_timeout) {}

  void open(Sequence round_id, Position position, std::uint64_t checksum, Instant now);
  void count(WriterId other, const ChecksumReport& report);
  std::optional<RoundResult> next_result(Instant now);
  void clear() { rounds_.clear(); }

 private:
  struct Round {
    Position position;
    std::uint64_t checksum;
    Instant opened;
    std::map<WriterId, std::uint64_t> reports;
    bool agreed = false;
  };

  static RoundResult evaluate(Sequence round_id, const Round& round);

  Duration reply_timeout_;
  std::map<Sequence, Round> rounds_;
};

}  // namespace spillway::cluster::replicated
