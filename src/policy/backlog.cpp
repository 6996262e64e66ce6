#include "policy/backlog.hpp"

#include "policy/slow_client_policy.hpp"

namespace spillway::policy {
namespace {

using std::chrono::milliseconds;

// The limits at which `notify` reports a slow client if it has none configured.
constexpr SlowClientPolicy kDefaultNotifyLimits{Policy::notify, 10'000, std::nullopt,
                                                milliseconds(5000)};

// A backlog that is already on disk buffers this much before appending, for long sequential writes.
constexpr std::uint64_t kSpillChunk = std::uint64_t{64} << 10;

const SlowClientPolicy& limits_of(const SlowClientPolicy& policy) {
  return policy.max_events || policy.max_bytes || policy.max_age ? policy : kDefaultNotifyLimits;
}

// Adapts the SpilledBacklog to a FrameSink, so that frames are written to it as to a socket.
class SpillSink : public FrameSink {
 public:
  SpillSink(SpilledBacklog& spilled, Instant queued_at, Instant now)
      : spilled_(spilled), queued_at_(queued_at), now_(now) {}

  std::size_t write(std::span<const FrameRef> frames) override {
    if (!frames.empty()) spilled_.append(frames, queued_at_, now_);
    return frames.size();
  }

 private:
  SpilledBacklog& spilled_;
  Instant queued_at_;
  Instant now_;
};

}  // namespace

Backlog::Backlog(const SlowClientPolicy& policy, GapNotices& notices, MemoryBudget& budget,
                 SpillStore* spill, std::function<void()> wake, Instant now)
    : policy_(policy),
      notices_(notices),
      spill_(spill),
      wake_(std::move(wake)),
      share_(budget),
      classifier_(now) {}

void Backlog::add_to_report(BacklogReport& report, Instant now) const {
  const QueueSize size = spilled_.size() + memory_.size();
  report.queued_events += size.events;
  report.queued_bytes += size.bytes;
  report.dropped += dropped_;
  report.spilled_bytes = spilled_.spilled_bytes();
  report.oldest = std::chrono::duration_cast<milliseconds>(now - oldest_event().value_or(now));
  if (!share_.is_parked()) report.cause = classifier_.cause(now);
}

void Backlog::set_parked(bool parked) {
  share_.set_parked(parked);
  if (spilled_.disk() != nullptr) spilled_.disk()->set_parked(parked);
}

bool Backlog::write_batch(FrameSink& sink, Instant now) {
  if (!spilled_.empty()) return write_spilled(sink, now);
  // Discard a spill queue that was opened but never had room: unfinished frames must stay in
  // memory.
  spilled_.open_disk(nullptr);
  SpillSink spill_sink(spilled_, memory_.oldest(), now);
  std::vector<FrameRef> unfinished;
  memory_.write_batch(sink, notices_, unfinished);
  spill_sink.write(unfinished);
  return true;
}

bool Backlog::write_spilled(FrameSink& sink, Instant now) {
  bool may_go_on = spilled_.write_batch(sink);
  if (auto gap = may_go_on ? std::nullopt : spilled_.take_loss()) {
    // `notices_` says whether the client expects notices once all that is on disk is sent.
    if (notices_.enabled() && !spilled_.has_notice_switch()) {
      spilled_.prepend(notices_.encode(*gap));
    } else {
      append_gap(std::move(*gap), now);
    }
    may_go_on = true;
  }
  count(DropReason::corrupt, spilled_.take_corrupt());
  return may_go_on;
}

void Backlog::append(FrameRef frame, Instant now) {
  if (!frame->is_loss_marker()) return memory_.append(std::move(frame), now);
  const bool too_large = frame->kind() == FrameKind::too_large;
  append_gap(Gap::of(frame->label(), too_large ? "too_large" : "unrepresentable"), now);
  count(too_large ? DropReason::too_large : DropReason::unrepresentable);
}

void Backlog::append_with_policy(FrameRef frame, Instant now) {
  const bool droppable = frame->kind() == FrameKind::event;
  append(std::move(frame), now);
  if (!droppable || !drops_events(policy_.policy)) return;
  if (policy_.policy != Policy::drop_newest) return drop_excess(now);
  if (const auto limit = exceeded_drop_limit(now)) {
    note_limit_hit(*limit);
    memory_.drop_newest(name_of(policy_.policy));
    count(DropReason::drop_newest);
  }
}

Backlog::EnforceResult Backlog::enforce(std::uint64_t quota, Instant now) {
  EnforceResult result;
  if (spill_ == nullptr && share_.is_parked() && share_.budget().is_exceeded() &&
      share_.is_largest()) {
    note_limit_hit(LimitKind::memory);
    return {LimitKind::memory};
  }
  if (drops_events(policy_.policy)) {
    drop_excess(now);
    result.evict = exceeded_protected_limit(now);
  } else {
    const auto limit = exceeded_limit(spilled_.size() + memory_.size(), oldest_event(), now);
    if (limit) note_limit_hit(*limit);
    if (limit && policy_.policy == Policy::disconnect) return {limit};
    spill(quota, now, result);
  }
  if (!result.evict && spilled_.disk() != nullptr) result.evict = spilled_.disk()->fault();
  if (spilled_.has_lost_reply()) result.evict = LimitKind::disk_error;
  if (result.evict) note_limit_hit(*result.evict);
  share_.update_rank(can_release_memory());
  return result;
}

bool Backlog::can_release_memory() const {
  const QueueSize& size = memory_.size();
  if (!drops_events(policy_.policy)) return !size.empty();
  return size.events > memory_.protected_size().events || size.bytes >= kSpillChunk;
}

Instant Backlog::age_deadline() const {
  const auto oldest = drops_events(policy_.policy) ? memory_.oldest_event() : oldest_event();
  const auto& max_age = limits_of(policy_).max_age;
  return oldest && max_age ? *oldest + *max_age + milliseconds(1) : Instant::max();
}

std::optional<Instant> Backlog::oldest_event() const {
  const auto spilled = spilled_.oldest_event();
  return spilled ? spilled : memory_.oldest_event();
}

std::optional<LimitKind> Backlog::exceeded_limit(const QueueSize& size,
                                                 std::optional<Instant> oldest, Instant now) const {
  const SlowClientPolicy& limits = limits_of(policy_);
  if (limits.max_events && std::max(size.events, size.replies) > *limits.max_events) {
    return LimitKind::max_events;
  }
  if (limits.max_bytes && size.bytes > *limits.max_bytes) return LimitKind::max_bytes;
  if (limits.max_age && oldest && now - *oldest > *limits.max_age) return LimitKind::max_age;
  return std::nullopt;
}

// A dropping policy's limits apply only to the in-memory part, which is all that it can drop from.
std::optional<LimitKind> Backlog::exceeded_drop_limit(Instant now) const {
  const auto oldest = policy_.max_age ? memory_.oldest_event() : std::nullopt;
  if (const auto limit = exceeded_limit(memory_.size(), oldest, now)) return limit;
  return share_.must_drop() ? std::optional(LimitKind::memory) : std::nullopt;
}

void Backlog::drop_excess(Instant now) {
  const std::string_view reason = name_of(policy_.policy);
  memory_.track_superseded(policy_.policy == Policy::conflate);
  while (const auto limit = exceeded_drop_limit(now)) {
    note_limit_hit(*limit);
    // Dropping the newest event cannot reduce the age, so on max_age that policy only rejects new
    // events.
    const bool dropped = policy_.policy == Policy::drop_newest
                             ? limit != LimitKind::max_age && memory_.drop_newest(reason)
                             : memory_.drop_superseded(reason) || memory_.drop_oldest(reason);
    if (!dropped) return;
    count(drop_reason_of(policy_.policy));
  }
}

std::optional<LimitKind> Backlog::exceeded_protected_limit(Instant now) const {
  QueueSize size = memory_.protected_size();
  const bool only_protected = size.events == memory_.size().events;
  const auto oldest = only_protected ? memory_.oldest_event() : std::nullopt;
  size.events += std::exchange(size.replies, 0);
  if (const auto limit = exceeded_limit(size, oldest, now)) return limit;
  if (only_protected && size.bytes >= kSpillChunk && share_.must_drop()) return LimitKind::memory;
  return std::nullopt;
}

void Backlog::spill(std::uint64_t quota, Instant now, EnforceResult& result) {
  memory_.track_superseded(false);
  const std::uint64_t stop_at = spilled_.size().bytes + quota;
  while (!memory_.size().empty()) {
    const bool over_budget = share_.over_budget();
    if (!over_budget && (spilled_.disk() == nullptr || memory_.size().bytes < kSpillChunk)) return;
    note_limit_hit(LimitKind::memory);
    if (spill_ == nullptr) {
      // Larger backlogs go first, at their next check.
      result.congested = !share_.is_largest();
      if (!result.congested) result.evict = LimitKind::memory;
      return;
    }
    if (spilled_.size().bytes >= stop_at) {
      result.more_to_spill = true;
      return;
    }
    if (spilled_.disk() == nullptr) {
      spilled_.open_disk(spill_->open(wake_));
      set_parked(share_.is_parked());
    }
    if (!spilled_.disk()->has_room()) {
      result.congested = over_budget;
      return;
    }
    SpillSink disk(spilled_, memory_.oldest(), now);
    std::vector<FrameRef> notices;
    memory_.write_batch(disk, notices_, notices);
    disk.write(notices);
  }
}

}  // namespace spillway::policy
