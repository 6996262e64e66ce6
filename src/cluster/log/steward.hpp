// A log's upkeep, which no node leads: whoever's batch comes first when it is time calls for
// checksums, and stores a snapshot if one is due and its state stands the vote. It belongs to the
// realm's thread, and hears of each message as the ledger reaches it.
#pragma once

#include "cluster/log/audit.hpp"
#include "cluster/log/dissent.hpp"
#include "cluster/log/ledger.hpp"
#include "cluster/log/snapshots.hpp"
#include "cluster/log/tuning.hpp"

namespace spillway::cluster::replicated {

class Steward {
 public:
  Steward(const Stream& stream, Timers& timers, WriterId writer, const LogTuning& tuning,
          const Ledger& ledger, const Machine& machine);

  // A batch only if it was accepted. `current` is false while the log catches up.
  void on(const Message& message, std::size_t size, bool current);
  void on_restored(std::size_t snapshot_size);
  void stop();

  // Acts on the votes. Whether the state has to be rebuilt.
  bool judge();

 private:
  struct Draft {
    Sequence covers;
    std::string bytes;
  };

  bool snapshot_due() const;
  bool writing() const { return draft_ || (writer_ && !writer_->done()); }
  void on_batch(bool own);
  void on_call(bool own);
  void on_manifest(const Manifest& manifest);
  bool needs_rebuild();
  bool on_outvoted(const Audit::Verdict& verdict);
  void publish_draft(Sequence call);

  Stream stream_;
  Timers& timers_;
  const WriterId self_;
  const LogTuning tuning_;
  const Ledger& ledger_;
  const Machine& machine_;
  Audit audit_;
  Instant next_call_, next_snapshot_;

  Sequence snapshot_covers_ = 0;
  std::uint64_t snapshot_size_ = 0;
  std::uint64_t bytes_since_ = 0;
  bool pleaded_ = false;
  std::optional<Draft> draft_;  // awaits its vote
  std::unique_ptr<SnapshotWriter> writer_;

  bool unchecked_ = false;  // the state was restored, and no vote has been called since
  Dissent dissent_;
};

}  // namespace spillway::cluster::replicated
