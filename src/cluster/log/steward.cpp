#include "cluster/log/steward.hpp"

#include <utility>

#include "policy/log.hpp"

namespace spillway::cluster::replicated {
namespace {

// A node that has shown no sign of its snapshot for this long is taken to have given up.
constexpr std::chrono::seconds kSnapshotSilence{2};

std::string difference_in(const Stream& stream, const Audit::Verdict& verdict) {
  return fmt::format(
      "this node's state of {} differs at position {} from that of {} of {} other nodes",
      stream.name(), verdict.position, verdict.unlike, verdict.unlike + verdict.alike);
}

}  // namespace

Steward::Steward(const Stream& stream, Timers& timers, WriterId writer, const LogTuning& tuning,
                 const Ledger& ledger, const Machine& machine)
    : stream_(stream),
      timers_(timers),
      self_(writer),
      tuning_(tuning),
      ledger_(ledger),
      machine_(machine),
      audit_(tuning.hearing),
      next_call_(timers.now() + tuning.check_every) {}

void Steward::stop() {
  audit_.clear();
  draft_.reset();
  writer_.reset();
}

void Steward::on_restored(std::size_t snapshot_size) {
  stop();
  snapshot_covers_ = ledger_.sequence();
  snapshot_size_ = snapshot_size;
  bytes_since_ = 0;
  pleaded_ = false;
  unchecked_ = true;
  dissent_.on_restored(snapshot_covers_);
}

// A large state is stored less often, so that snapshots stay a fraction of the traffic.
bool Steward::snapshot_due() const {
  return pleaded_ || bytes_since_ >= tuning_.snapshot_after_bytes + snapshot_size_ ||
         ledger_.sequence() - snapshot_covers_ >= tuning_.snapshot_after + snapshot_size_ / 1024;
}

void Steward::on(const Message& message, std::size_t size, bool current) {
  const bool own = message.writer == self_;
  if (std::holds_alternative<Batch>(message.body)) {
    bytes_since_ += size;
    if (current) on_batch(own);
  } else if (const auto* manifest = std::get_if<Manifest>(&message.body)) {
    on_manifest(*manifest);
  } else if (!current) {
    return;
  } else if (std::holds_alternative<Call>(message.body)) {
    on_call(own);
  } else if (const auto* vote = std::get_if<Vote>(&message.body)) {
    if (!own) audit_.count(message.writer, *vote);
  } else if (std::holds_alternative<Chunk>(message.body)) {
    next_snapshot_ = timers_.now() + kSnapshotSilence;
  } else if (std::holds_alternative<Plea>(message.body) && !own) {
    pleaded_ = true;
    stream_.append({ledger_.era(), self_, Call{}}, {});
  }
}

void Steward::on_batch(bool own) {
  const Instant now = timers_.now();
  const bool for_snapshot = snapshot_due() && now >= next_snapshot_;
  const bool for_own_state = own && std::exchange(unchecked_, false);
  if (!for_snapshot && !for_own_state && now < next_call_) return;
  next_call_ = now + tuning_.check_every;
  if (for_snapshot) next_snapshot_ = now + tuning_.hearing + kSnapshotSilence;
  if (own) stream_.append({ledger_.era(), self_, Call{}}, {});
}

void Steward::on_call(bool own) {
  const Sequence call = ledger_.sequence();
  const std::uint64_t checksum = machine_.checksum() + ledger_.position() * 0x9e3779b97f4a7c15U;
  next_call_ = timers_.now() + tuning_.check_every;
  audit_.open(call, ledger_.position(), checksum, timers_.now());
  stream_.append({ledger_.era(), self_, Vote{call, checksum}}, {});
  if (own && snapshot_due() && !writing()) draft_ = {call, ledger_.snapshot(machine_.snapshot())};
}

void Steward::on_manifest(const Manifest& manifest) {
  if (manifest.covers <= snapshot_covers_) return;
  snapshot_covers_ = manifest.covers;
  snapshot_size_ = manifest.size;
  bytes_since_ = 0;
  pleaded_ = false;
  next_snapshot_ = {};
}

void Steward::publish_draft(Sequence call) {
  if (!draft_ || draft_->covers != call) return;
  if (call > snapshot_covers_) {
    writer_ = std::make_unique<SnapshotWriter>(stream_, ledger_.era(), self_, call,
                                               std::move(draft_->bytes));
  }
  draft_.reset();
}

bool Steward::judge() {
  if (writer_ && writer_->done()) writer_.reset();
  if (!needs_rebuild()) return false;
  dissent_.on_rebuild();
  return true;
}

bool Steward::needs_rebuild() {
  if (dissent_.has_awaited(snapshot_covers_)) {
    spdlog::warn("rebuilding this node's state of {} from a newer snapshot", stream_.name());
    return true;
  }
  while (const auto verdict = audit_.next_verdict(timers_.now())) {
    if (verdict->outcome == Audit::Outcome::agreed) {
      if (verdict->alike > 0) dissent_.on_agreed();
      publish_draft(verdict->call);
    } else if (on_outvoted(*verdict)) {
      return true;
    }
  }
  return false;
}

// A tie counts as a lost vote. Returns whether the state has to be rebuilt.
bool Steward::on_outvoted(const Audit::Verdict& verdict) {
  const bool is_reported = dissent_.is_futile();
  const Dissent::Remedy remedy = dissent_.on_outvoted(snapshot_covers_);
  if (remedy == Dissent::Remedy::rebuild) {
    spdlog::error("{}: rebuilding it from the snapshot and the log",
                  difference_in(stream_, verdict));
    return true;
  }
  if (!is_reported) {
    spdlog::error("{}, although it was rebuilt: it needs a newer snapshot",
                  difference_in(stream_, verdict));
  }
  if (remedy == Dissent::Remedy::plead) stream_.append({ledger_.era(), self_, Plea{}}, {});
  // Among rebuilt states without a majority, one is as good as another, and the log must not grow
  // for ever.
  if (verdict.outcome == Audit::Outcome::tied) publish_draft(verdict.call);
  if (draft_ && draft_->covers == verdict.call) draft_.reset();
  return false;
}

}  // namespace spillway::cluster::replicated
