#include "cluster/log/log_maintenance.hpp"

#include <utility>

#include "base/log.hpp"

namespace spillway::cluster::replicated {
namespace {

// A snapshot's writer is assumed to have given up after this long without a chunk.
constexpr std::chrono::seconds kSnapshotSilence{2};

std::string difference_in(const LogStream& stream, const ChecksumComparator::RoundResult& result) {
  return fmt::format(
      "this node's state of {} differs at position {} from that of {} of {} other nodes",
      stream.name(), result.position, result.differing, result.differing + result.matching);
}

}  // namespace

LogMaintenance::LogMaintenance(const LogStream& stream, Timers& timers, WriterId writer,
                               const LogTuning& tuning, const LogSequencer& sequencer,
                               const StateMachine& machine)
    : stream_(stream),
      timers_(timers),
      self_(writer),
      tuning_(tuning),
      sequencer_(sequencer),
      machine_(machine),
      comparator_(tuning.reply_timeout),
      next_round_(timers.now() + tuning.check_every) {}

void LogMaintenance::stop() {
  comparator_.clear();
  draft_.reset();
  writer_.reset();
}

void LogMaintenance::on_restored(std::size_t snapshot_size) {
  stop();
  snapshot_covers_ = sequencer_.sequence();
  snapshot_size_ = snapshot_size;
  bytes_since_ = 0;
  snapshot_requested_ = false;
  unchecked_ = true;
  recovery_.on_restored(snapshot_covers_);
}

// A large state is snapshotted less often, so that snapshots stay a fraction of the traffic.
bool LogMaintenance::snapshot_due() const {
  return snapshot_requested_ || bytes_since_ >= tuning_.snapshot_after_bytes + snapshot_size_ ||
         sequencer_.sequence() - snapshot_covers_ >= tuning_.snapshot_after + snapshot_size_ / 1024;
}

void LogMaintenance::on(const Message& message, std::size_t size, bool own, bool current) {
  if (std::holds_alternative<Batch>(message.body)) {
    bytes_since_ += size;
    if (current) on_batch(own);
  } else if (const auto* manifest = std::get_if<Manifest>(&message.body)) {
    on_manifest(*manifest);
  } else if (!current) {
    return;
  } else if (std::holds_alternative<ChecksumRequest>(message.body)) {
    on_checksum_request(own);
  } else if (const auto* report = std::get_if<ChecksumReport>(&message.body)) {
    if (!own) comparator_.count(message.writer, *report);
  } else if (std::holds_alternative<Chunk>(message.body)) {
    next_snapshot_ = timers_.now() + kSnapshotSilence;
  } else if (std::holds_alternative<SnapshotRequest>(message.body) && !own) {
    snapshot_requested_ = true;
    stream_.append({sequencer_.generation(), self_, ChecksumRequest{}}, {});
  }
}

void LogMaintenance::on_batch(bool own) {
  const Instant now = timers_.now();
  const bool for_snapshot = snapshot_due() && now >= next_snapshot_;
  const bool for_own_state = own && std::exchange(unchecked_, false);
  if (!for_snapshot && !for_own_state && now < next_round_) return;
  next_round_ = now + tuning_.check_every;
  if (for_snapshot) next_snapshot_ = now + tuning_.reply_timeout + kSnapshotSilence;
  if (own) stream_.append({sequencer_.generation(), self_, ChecksumRequest{}}, {});
}

void LogMaintenance::on_checksum_request(bool own) {
  const Sequence round_id = sequencer_.sequence();
  const std::uint64_t checksum = machine_.checksum() + sequencer_.position() * 0x9e3779b97f4a7c15U;
  next_round_ = timers_.now() + tuning_.check_every;
  comparator_.open(round_id, sequencer_.position(), checksum, timers_.now());
  stream_.append({sequencer_.generation(), self_, ChecksumReport{round_id, checksum}}, {});
  if (!own || !snapshot_due() || writing()) return;
  SnapshotParts state = machine_.snapshot();
  draft_ = {round_id, sequencer_.snapshot_head(state.size), std::move(state)};
}

void LogMaintenance::on_manifest(const Manifest& manifest) {
  if (manifest.covers <= snapshot_covers_) return;
  snapshot_covers_ = manifest.covers;
  snapshot_size_ = manifest.size;
  bytes_since_ = 0;
  snapshot_requested_ = false;
  next_snapshot_ = {};
}

void LogMaintenance::publish_draft(Sequence round_id) {
  if (!draft_ || draft_->covers != round_id) return;
  if (round_id > snapshot_covers_) {
    writer_ = std::make_unique<SnapshotWriter>(stream_, sequencer_.generation(), self_, round_id,
                                               std::move(draft_->head), std::move(draft_->state));
  }
  draft_.reset();
}

bool LogMaintenance::process_results() {
  if (writer_ && writer_->done()) writer_.reset();
  if (!needs_rebuild()) return false;
  recovery_.on_rebuild();
  return true;
}

bool LogMaintenance::needs_rebuild() {
  if (recovery_.should_rebuild_from(snapshot_covers_)) {
    spdlog::warn("rebuilding this node's state of {} from a newer snapshot", stream_.name());
    return true;
  }
  while (const auto result = comparator_.next_result(timers_.now())) {
    if (result->outcome == ChecksumComparator::Outcome::agreed) {
      if (result->matching > 0) recovery_.on_agreed();
      publish_draft(result->round_id);
    } else if (on_outvoted(*result)) {
      return true;
    }
  }
  return false;
}

// A tie counts as a mismatch. Returns whether the state must be rebuilt.
bool LogMaintenance::on_outvoted(const ChecksumComparator::RoundResult& result) {
  const bool is_reported = recovery_.rebuild_failed();
  const DivergenceRecovery::Action action = recovery_.on_outvoted(snapshot_covers_);
  if (action == DivergenceRecovery::Action::rebuild) {
    spdlog::error("{}: rebuilding it from the snapshot and the log",
                  difference_in(stream_, result));
    return true;
  }
  if (!is_reported) {
    spdlog::error("{}, although it was rebuilt: it needs a newer snapshot",
                  difference_in(stream_, result));
  }
  if (action == DivergenceRecovery::Action::request_snapshot)
    stream_.append({sequencer_.generation(), self_, SnapshotRequest{}}, {});
  // When rebuilt states tie, none is better than another. Write the snapshot anyway, so that the
  // log does not grow without limit.
  if (result.outcome == ChecksumComparator::Outcome::tied) publish_draft(result.round_id);
  if (draft_ && draft_->covers == result.round_id) draft_.reset();
  return false;
}

}  // namespace spillway::cluster::replicated
