// Decides what a node does when its state has diverged from the others'. A rebuild costs its
// clients a gap, so the node rebuilds at most once from each snapshot. It does no I/O, and belongs
// to one thread.
#pragma once

#include "cluster/log/format.hpp"

namespace spillway::cluster::replicated {

class DivergenceRecovery {
 public:
  enum class Action : std::uint8_t {
    rebuild,           // from the newest snapshot and the log after it
    request_snapshot,  // the stream may not hold what the other nodes applied
    wait,              // for a regular snapshot, as this node's code may be at fault
  };

  // A snapshot is identified by the last sequence that it covers.
  Action on_outvoted(Sequence newest_snapshot) {
    if (rebuilds_ == 0 || newest_snapshot != restored_from_) return Action::rebuild;
    rebuild_failed_ = true;
    return rebuilds_ == 1 ? Action::request_snapshot : Action::wait;
  }
  void on_rebuild() { ++rebuilds_; }
  void on_restored(Sequence snapshot) {
    restored_from_ = snapshot;
    rebuild_failed_ = false;
  }
  void on_agreed() {
    rebuilds_ = 0;
    rebuild_failed_ = false;
  }

  // Whether the state still differed after the last rebuild.
  bool rebuild_failed() const { return rebuild_failed_; }
  // Whether to rebuild from this snapshot without another checksum round.
  bool should_rebuild_from(Sequence snapshot) const {
    return rebuild_failed_ && snapshot != restored_from_;
  }

 private:
  Sequence restored_from_ = 0;
  std::uint64_t rebuilds_ = 0;  // since the nodes last agreed
  bool rebuild_failed_ = false;
};

}  // namespace spillway::cluster::replicated
