// Schedules a log's checksum rounds and snapshots, without a leader. When a round is due, the
// writer of the next batch starts it. That node also writes a snapshot, if one is due and its
// checksum matches the majority's. Owned by the realm's thread.
#pragma once

#include "cluster/log/checksum_comparator.hpp"
#include "cluster/log/divergence_recovery.hpp"
#include "cluster/log/log_sequencer.hpp"
#include "cluster/log/snapshots.hpp"
#include "cluster/log/tuning.hpp"

namespace spillway::cluster::replicated {

class LogMaintenance {
 public:
  LogMaintenance(const LogStream& stream, Timers& timers, WriterId writer, const LogTuning& tuning,
                 const LogSequencer& sequencer, const StateMachine& machine);

  // Call it for each message that the sequencer reaches, except rejected batches. `current` is
  // false while the log catches up.
  void on(const Message& message, std::size_t size, bool own, bool current);
  void on_restored(std::size_t snapshot_size);
  void stop();

  // Acts on finished checksum rounds. Returns whether the state must be rebuilt.
  bool process_results();

 private:
  struct Draft {
    Sequence covers;
    std::string head;
    SnapshotParts state;
  };

  bool snapshot_due() const;
  bool writing() const { return draft_ || (writer_ && !writer_->done()); }
  void on_batch(bool own);
  void on_checksum_request(bool own);
  void on_manifest(const Manifest& manifest);
  bool needs_rebuild();
  bool on_outvoted(const ChecksumComparator::RoundResult& result);
  void publish_draft(Sequence round_id);

  LogStream stream_;
  Timers& timers_;
  const WriterId self_;
  const LogTuning tuning_;
  const LogSequencer& sequencer_;
  const StateMachine& machine_;
  ChecksumComparator comparator_;
  Instant next_round_, next_snapshot_;

  Sequence snapshot_covers_ = 0;
  std::uint64_t snapshot_size_ = 0;
  std::uint64_t bytes_since_ = 0;
  bool snapshot_requested_ = false;
  std::optional<Draft> draft_;  // waits for its checksum round
  std::unique_ptr<SnapshotWriter> writer_;

  bool unchecked_ = false;  // restored, and this node has started no checksum round since
  DivergenceRecovery recovery_;
};

}  // namespace spillway::cluster::replicated
