#include "policy/outbox.hpp"

#include <algorithm>

#include "policy/backlog.hpp"

namespace spillway::policy {
namespace {

// How much of a backlog one flush writes or spills, beyond the turn's own bytes. Then other
// connections get the thread.
constexpr std::uint64_t kTurnQuota = std::uint64_t{1} << 20;
// How soon a backlog that gets no new frames notices memory pressure or a disk fault.
constexpr Duration kReviewInterval = std::chrono::milliseconds(100);
constexpr std::size_t kMostSpareLists = 1024;
constexpr std::size_t kLongestSpareList = 2048;

bool is_plain(const FrameRef& frame) { return frame->kind() <= FrameKind::meta_event; }

}  // namespace

// The life of one backlog, from the first frame that had to wait until it has drained.
struct Outbox::Episode {
  Backlog backlog;
  Timer review;
  bool reported_slow = false;
  BacklogReport in_totals;
};

Outbox::Outbox(OutboxContext& context, Owner& owner, Sink& sink, const PeerInfo& peer)
    : context_(context), owner_(owner), sink_(sink), notices_(peer) {}

Outbox::~Outbox() {
  if (!fresh_.empty()) context_.sharer.settle();
}

void Outbox::flush() {
  if (closed_) return close();
  if (empty()) return;
  context_.sharer.settle();

  if (!episode_ && !needs_backlog_) {
    const std::size_t written = write(fresh_);
    if (written == fresh_.size()) return end_turn();
    fresh_.erase(fresh_.begin(), fresh_.begin() + static_cast<std::ptrdiff_t>(written));
  }

  const Instant now = context_.timers.now();
  const std::uint64_t quota = kTurnQuota + fresh_bytes_;
  for (FrameRef& frame : std::span(fresh_).subspan(write_what_fits(quota, now))) {
    episode(now).backlog.admit(std::move(frame), now);
  }
  end_turn();
  if (episode_) judge(quota, now);
}

void Outbox::on_writable() {
  blocked_ = false;
  if (!episode_) return;
  episode_->backlog.set_blocked(false, context_.timers.now());
  owner_.schedule_flush();
}

void Outbox::set_policy(const SlowClientPolicy& policy) {
  policy_ = policy;
  if (episode_) owner_.schedule_flush();
}

void Outbox::close() {
  context_.sharer.settle();
  const BacklogReport last = report();
  dropped_ = last.dropped + last.queued_events;
  closed_ = true;
  if (episode_) enter_in_totals({});
  if (BacklogTotals* totals = owner_.totals()) {
    totals->count(Drop::session_ended, last.queued_events);
  }
  episode_.reset();
  end_turn();
  set_congested(false);
}

BacklogReport Outbox::report() const {
  BacklogReport report{.enqueued = enqueued_, .sent = sent_, .dropped = dropped_};
  report.policy = policy_.policy;
  report.queued_bytes = fresh_bytes_;
  for (const FrameRef& frame : fresh_) {
    report.queued_events += frame->is_event() || frame->is_loss() ? 1U : 0U;
  }
  if (episode_) episode_->backlog.describe(report, context_.timers.now());
  return report;
}

// Every frame reaches the sink through here, and is counted.
std::size_t Outbox::write(std::span<const FrameRef> frames) {
  if (blocked_) return 0;
  const std::size_t taken = sink_.write(frames);
  for (const FrameRef& frame : frames.first(taken)) {
    sent_ += frame->is_event() ? 1U : 0U;
    written_bytes_ += frame->size();
  }
  blocked_ = taken < frames.size();
  return taken;
}

void Outbox::begin_turn() {
  if (!context_.spare_lists.empty()) {
    fresh_ = std::move(context_.spare_lists.back());
    context_.spare_lists.pop_back();
  }
  owner_.schedule_flush();
}

void Outbox::end_turn() {
  std::vector<FrameRef> list = std::exchange(fresh_, {});
  list.clear();
  if (list.capacity() > 0 && list.capacity() <= kLongestSpareList &&
      context_.spare_lists.size() < kMostSpareLists) {
    context_.spare_lists.push_back(std::move(list));
  }
  fresh_bytes_ = 0;
  needs_backlog_ = false;
}

// Writes the backlog, then the fresh frames. Returns how many of those are dealt with.
std::size_t Outbox::write_what_fits(std::uint64_t quota, Instant now) {
  const std::uint64_t until_written = written_bytes_ + quota;
  auto next = fresh_.begin();
  while (drain(until_written, now) && next != fresh_.end() && !blocked_) {
    const auto plain_end = std::find_if_not(next, fresh_.end(), is_plain);
    if (next != plain_end) next += static_cast<std::ptrdiff_t>(write({next, plain_end}));
    for (; next != fresh_.end() && !is_plain(*next); ++next) {
      episode(now).backlog.append(std::move(*next), now);
    }
  }
  return static_cast<std::size_t>(next - fresh_.begin());
}

// Whether the backlog is now empty.
bool Outbox::drain(std::uint64_t until_written, Instant now) {
  while (episode_ && !episode_->backlog.empty()) {
    if (blocked_) return false;
    if (written_bytes_ >= until_written) {
      owner_.schedule_flush();
      return false;
    }
    if (!episode_->backlog.offer(*this, now)) return false;
  }
  return true;
}

Outbox::Episode& Outbox::episode(Instant now) {
  if (!episode_) {
    // NOLINTNEXTLINE(modernize-make-unique): that cannot initialise immovable members in place.
    episode_.reset(
        new Episode{{policy_, notices_, context_.budget, context_.spill, owner_.flush_waker(), now},
                    {context_.timers, [this] { owner_.schedule_flush(); }}});
  }
  return *episode_;
}

void Outbox::judge(std::uint64_t quota, Instant now) {
  Backlog& backlog = episode_->backlog;
  if (backlog.empty()) return end_episode();

  backlog.set_blocked(blocked_, now);
  const Backlog::Verdict verdict = backlog.enforce(quota, now);
  if (backlog.crossed() && !std::exchange(episode_->reported_slow, true)) {
    owner_.on_slow(*backlog.crossed(), report());
  }
  if (verdict.evict) {
    close();
    return owner_.on_evicted(*verdict.evict);
  }
  set_congested(verdict.congested);
  if (verdict.more_to_spill) owner_.schedule_flush();

  if (episode_->review.running()) return;
  enter_in_totals(report());
  const Instant aged = backlog.age_deadline();
  episode_->review.start_at(std::min(now + kReviewInterval, aged > now ? aged : Instant::max()));
}

void Outbox::end_episode() {
  const std::uint64_t dropped = episode_->backlog.dropped();
  const bool was_slow = episode_->reported_slow;
  dropped_ += dropped;
  enter_in_totals({});
  episode_.reset();
  set_congested(false);
  if (was_slow) owner_.on_recovered(dropped);
}

void Outbox::enter_in_totals(const BacklogReport& state) {
  BacklogTotals* totals = owner_.totals();
  if (totals == nullptr) return;
  totals->replace(std::exchange(episode_->in_totals, state), state);
  totals->count(episode_->backlog.take_drops());
}

void Outbox::set_congested(bool congested) {
  if (std::exchange(congested_, congested) != congested) owner_.on_congested(congested);
}

}  // namespace spillway::policy
