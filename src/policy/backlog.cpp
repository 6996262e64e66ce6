#include "policy/backlog.hpp"

#include "policy/slow_client_policy.hpp"

namespace spillway::policy {
namespace {

using std::chrono::milliseconds;

// Where `notify` has no limit of its own, it reports at these.
constexpr SlowClientPolicy kDefaultWatch{Policy::notify, 10'000, std::nullopt, milliseconds(5000)};

// A backlog that is on disk already collects this much before it adds to it, for long runs there.
constexpr std::uint64_t kSpillChunk = std::uint64_t{64} << 10;

const SlowClientPolicy& limits_of(const SlowClientPolicy& policy) {
  return policy.max_events || policy.max_bytes || policy.max_age ? policy : kDefaultWatch;
}

// Lets the disk part be offered frames as a socket is.
class SettlingSink : public Sink {
 public:
  SettlingSink(SettledBacklog& settled, Instant queued_at, Instant now)
      : settled_(settled), queued_at_(queued_at), now_(now) {}

  std::size_t write(std::span<const FrameRef> frames) override {
    if (!frames.empty()) settled_.append(frames, queued_at_, now_);
    return frames.size();
  }

 private:
  SettledBacklog& settled_;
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
      meter_(now) {}

void Backlog::describe(BacklogReport& report, Instant now) const {
  const Tally size = settled_.size() + memory_.size();
  report.queued_events += size.events;
  report.queued_bytes += size.bytes;
  report.dropped += dropped_;
  report.spilled_bytes = settled_.spilled_bytes();
  report.oldest = std::chrono::duration_cast<milliseconds>(now - oldest_event().value_or(now));
  report.cause = meter_.cause(now);
}

bool Backlog::offer(Sink& sink, Instant now) {
  if (!settled_.empty()) return settled_.offer(sink);
  // A disk part that was opened but never got room: what settles now must stay in memory.
  settled_.open_disk(nullptr);
  SettlingSink settle(settled_, memory_.oldest(), now);
  std::vector<FrameRef> unfinished;
  memory_.offer(sink, notices_, unfinished);
  settle.write(unfinished);
  return true;
}

void Backlog::append(FrameRef frame, Instant now) {
  if (!frame->is_loss()) return memory_.append(std::move(frame), now);
  const bool too_large = frame->kind() == FrameKind::too_large;
  memory_.append_loss(frame->label(), too_large ? "too_large" : "unrepresentable", now);
  count(too_large ? Drop::too_large : Drop::unrepresentable);
}

void Backlog::admit(FrameRef frame, Instant now) {
  const bool droppable = frame->kind() == FrameKind::event;
  append(std::move(frame), now);
  if (!droppable || !drops_events(policy_.policy)) return;
  if (policy_.policy != Policy::drop_newest) return shed(now);
  if (const auto bound = past_drop_limit(now)) {
    cross(*bound);
    memory_.drop_newest(name_of(policy_.policy));
    count(Drop::drop_newest);
  }
}

Backlog::Verdict Backlog::enforce(std::uint64_t quota, Instant now) {
  Verdict verdict;
  if (drops_events(policy_.policy)) {
    shed(now);
    verdict.evict = protected_frames_past_limit(now);
  } else {
    const auto bound = past_limit(settled_.size() + memory_.size(), oldest_event(), now);
    if (bound) cross(*bound);
    if (bound && policy_.policy == Policy::disconnect) return {bound};
    spill(quota, now, verdict);
  }
  if (!verdict.evict && settled_.disk() != nullptr) verdict.evict = settled_.disk()->fault();
  if (verdict.evict) cross(*verdict.evict);
  return verdict;
}

Instant Backlog::age_deadline() const {
  const auto oldest = drops_events(policy_.policy) ? memory_.oldest_event() : oldest_event();
  const auto& max_age = limits_of(policy_).max_age;
  return oldest && max_age ? *oldest + *max_age + milliseconds(1) : Instant::max();
}

std::optional<Instant> Backlog::oldest_event() const {
  const auto settled = settled_.oldest_event();
  return settled ? settled : memory_.oldest_event();
}

std::optional<Bound> Backlog::past_limit(const Tally& size, std::optional<Instant> oldest,
                                         Instant now) const {
  const SlowClientPolicy& limits = limits_of(policy_);
  if (limits.max_events && std::max(size.events, size.replies) > *limits.max_events) {
    return Bound::max_events;
  }
  if (limits.max_bytes && size.bytes > *limits.max_bytes) return Bound::max_bytes;
  if (limits.max_age && oldest && now - *oldest > *limits.max_age) return Bound::max_age;
  return std::nullopt;
}

// A dropping policy answers only for the part that it can drop from.
std::optional<Bound> Backlog::past_drop_limit(Instant now) const {
  const auto oldest = policy_.max_age ? memory_.oldest_event() : std::nullopt;
  if (const auto bound = past_limit(memory_.size(), oldest, now)) return bound;
  return share_.pressed() ? std::optional(Bound::memory) : std::nullopt;
}

void Backlog::shed(Instant now) {
  const std::string_view reason = name_of(policy_.policy);
  memory_.track_superseded(policy_.policy == Policy::conflate);
  while (const auto bound = past_drop_limit(now)) {
    cross(*bound);
    // Dropping the newest makes nothing younger, so on age that policy only refuses arrivals.
    const bool dropped = policy_.policy == Policy::drop_newest
                             ? bound != Bound::max_age && memory_.drop_newest(reason)
                             : memory_.drop_superseded(reason) || memory_.drop_oldest(reason);
    if (!dropped) return;
    count(drop_by(policy_.policy));
  }
}

std::optional<Bound> Backlog::protected_frames_past_limit(Instant now) const {
  Tally size = memory_.protected_size();
  const bool alone = size.events == memory_.size().events;
  const auto oldest = alone ? memory_.oldest_event() : std::nullopt;
  size.events += std::exchange(size.replies, 0);
  if (const auto bound = past_limit(size, oldest, now)) return bound;
  if (alone && size.bytes >= kSpillChunk && share_.pressed()) return Bound::memory;
  return std::nullopt;
}

void Backlog::spill(std::uint64_t quota, Instant now, Verdict& verdict) {
  memory_.track_superseded(false);
  const std::uint64_t stop_at = settled_.size().bytes + quota;
  while (!memory_.size().empty()) {
    const bool pressed = share_.pressed();
    if (!pressed && (settled_.disk() == nullptr || memory_.size().bytes < kSpillChunk)) return;
    cross(Bound::memory);
    if (spill_ == nullptr) {
      verdict.evict = Bound::memory;
      return;
    }
    if (settled_.size().bytes >= stop_at) {
      verdict.more_to_spill = true;
      return;
    }
    if (settled_.disk() == nullptr) settled_.open_disk(spill_->open(wake_));
    if (!settled_.disk()->has_room()) {
      verdict.congested = pressed;
      return;
    }
    SettlingSink disk(settled_, memory_.oldest(), now);
    std::vector<FrameRef> notices;
    memory_.offer(disk, notices_, notices);
    disk.write(notices);
  }
}

}  // namespace spillway::policy
