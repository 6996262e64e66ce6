// What a node does about a state that differs from the others'. A rebuild costs its clients a gap,
// so it makes one for each snapshot at most. No I/O, and one thread.
#pragma once

#include "cluster/log/format.hpp"

namespace spillway::cluster::replicated {

class Dissent {
 public:
  enum class Remedy : std::uint8_t {
    rebuild,  // from the newest snapshot and the log behind it
    plead,    // for a newer snapshot, as the stream may not hold what the others applied
    wait,     // for one that comes anyway, as the fault may be in this node's program
  };

  // A snapshot is named by the sequence that it covers.
  Remedy on_outvoted(Sequence newest_snapshot) {
    if (rebuilds_ == 0 || newest_snapshot != restored_from_) return Remedy::rebuild;
    is_futile_ = true;
    return rebuilds_ == 1 ? Remedy::plead : Remedy::wait;
  }
  void on_rebuild() { ++rebuilds_; }
  void on_restored(Sequence snapshot) {
    restored_from_ = snapshot;
    is_futile_ = false;
  }
  void on_agreed() {
    rebuilds_ = 0;
    is_futile_ = false;
  }

  // Whether the state still differed after the last rebuild.
  bool is_futile() const { return is_futile_; }
  // If so, a newer snapshot is tried without another vote.
  bool has_awaited(Sequence snapshot) const { return is_futile_ && snapshot != restored_from_; }

 private:
  Sequence restored_from_ = 0;
  std::uint64_t rebuilds_ = 0;  // since the nodes last agreed
  bool is_futile_ = false;
};

}  // namespace spillway::cluster::replicated
