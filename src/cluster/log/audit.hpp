// Compares this node's checksum at a call with the other nodes' votes. No I/O, and one thread.
#pragma once

#include "cluster/log/format.hpp"

namespace spillway::cluster::replicated {

class Audit {
 public:
  enum class Outcome : std::uint8_t { agreed, outvoted, tied };
  struct Verdict {
    Outcome outcome;
    Sequence call;
    Position position;
    std::size_t alike, unlike;  // other nodes
  };

  // A verdict takes `hearing`. A tie waits ten times as long for a late vote, and until then
  // such a vote can also overturn an agreement.
  explicit Audit(Duration hearing) : hearing_(hearing) {}

  void open(Sequence call, Position position, std::uint64_t checksum, Instant now);
  void count(WriterId other, const Vote& vote);
  std::optional<Verdict> next_verdict(Instant now);
  void clear() { rounds_.clear(); }

 private:
  struct Round {
    Position position;
    std::uint64_t checksum;
    Instant opened;
    std::map<WriterId, std::uint64_t> votes;
    bool agreed = false;
  };

  static Verdict judge(Sequence call, const Round& round);

  Duration hearing_;
  std::map<Sequence, Round> rounds_;
};

}  // namespace spillway::cluster::replicated
