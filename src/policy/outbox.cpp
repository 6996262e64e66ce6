#include "policy/outbox.hpp"

#include <algorithm>
#include <iterator>

#include "policy/backlog.hpp"

namespace spillway::policy {
namespace {

// How much of a backlog one flush writes or spills, on top of the turn's own bytes, before it
// yields the thread to other connections.
constexpr std::uint64_t kTurnQuota = std::uint64_t{1} << 20;
// The most that one flush writes of the backlog, and of the turn's own frames.
constexpr std::uint64_t kMaxFlushBytes = std::uint64_t{8} << 20;
// Frames of at least this size, on average, count against the thread's WriteQuota.
constexpr std::size_t kLargeFrameSize = std::size_t{32} << 10;
// How often a backlog that gets no new frames checks for memory pressure and disk faults.
constexpr Duration kCheckInterval = std::chrono::milliseconds(100);
// Parked backlogs can be very many. With a disk to spill to, nobody waits for their check.
constexpr Duration kParkedCheckInterval = std::chrono::seconds(1);
constexpr std::size_t kMaxSpareLists = 1024;
constexpr std::size_t kMaxSpareListCapacity = 2048;

bool is_directly_writable(const FrameRef& frame) { return frame->kind() <= FrameKind::checkpoint; }

std::uint64_t count_events(std::span<const FrameRef> frames) {
  return static_cast<std::uint64_t>(std::ranges::count_if(
      frames, [](const FrameRef& frame) { return frame->is_event() || frame->is_loss_marker(); }));
}

}  // namespace

// The state that exists from the first frame that had to wait until the backlog has drained.
struct Outbox::ActiveBacklog {
  Backlog backlog;
  Timer check_timer;
  bool reported_slow = false;
  BacklogReport in_totals;
  std::vector<Watermark> watermarks;
};

struct Outbox::Deferred : WriteQuota::Waiter {
  std::vector<FrameRef> frames;
};

Outbox::Outbox(OutboxContext& context, Owner& owner, FrameSink& sink, const PeerInfo& peer)
    : context_(context), owner_(owner), sink_(&sink), notices_(peer) {}

Outbox::~Outbox() {
  if (!pending_.empty()) context_.ref_counter.commit();
}

std::size_t Outbox::write_through(std::span<const FrameRef> frames) {
  thread_checker_.check();
  if (closed_ || !empty()) return 0;
  if (!frames.empty() && frames.front()->size() >= kLargeFrameSize)
    return 0;  // see flush_or_defer()
  const std::uint64_t sent_before = sent_;
  const std::size_t taken = write(frames);
  enqueued_ += sent_ - sent_before;
  return taken;
}

void Outbox::push_gap(Gap gap) {
  flush();
  if (closed_) return;
  const Instant now = context_.timers.now();
  ensure_backlog(now).backlog.append_gap(std::move(gap), now);
  owner_.schedule_flush();
}

void Outbox::flush() {
  thread_checker_.check();
  if (closed_) return close();
  if (empty()) return;
  context_.ref_counter.commit();
  if (deferred_) [[unlikely]] {
    take_back_deferred();
  }

  if (!active_ && !needs_backlog_ && pending_bytes_ <= kMaxFlushBytes) {
    const std::size_t written = write(pending_);
    if (written == pending_.size()) return end_turn();
    pending_.erase(pending_.begin(), pending_.begin() + static_cast<std::ptrdiff_t>(written));
  }

  const Instant now = context_.timers.now();
  const std::uint64_t quota = kTurnQuota + pending_bytes_;
  for (FrameRef& frame : std::span(pending_).subspan(write_what_fits(quota, now))) {
    ensure_backlog(now).backlog.append_with_policy(std::move(frame), now);
  }
  end_turn();
  if (!active_) return;
  wake_producers();
  enforce_policy(quota, now);
}

void Outbox::flush_or_defer() {
  if (deferred_ && continues_deferred()) [[unlikely]] {
    return defer();
  }
  const bool may_wait = pending_bytes_ > kLargeFrameSize * pending_.size() && !active_ &&
                        !deferred_ && !needs_backlog_ && !closed_;
  if (may_wait &&
      !context_.write_quota.try_spend(std::min<std::uint64_t>(pending_bytes_, kMaxFlushBytes)))
    return defer();
  flush();
}

// A publication may come in many flushes, one for each subscription, and takes no more memory so.
bool Outbox::continues_deferred() const {
  const PublicationId publication = deferred_->frames.front()->label().publication;
  return deferred_->is_linked() && !pending_.empty() &&
         std::ranges::all_of(pending_, [&](const FrameRef& frame) {
           return frame->kind() == FrameKind::checkpoint ||
                  (frame->has_base() && frame->label().publication == publication);
         });
}

// `pending_` is left empty, so that the next push() schedules a flush.
void Outbox::defer() {
  context_.ref_counter.commit();
  if (!deferred_) {
    deferred_ = std::make_unique<Deferred>();
    deferred_->on_granted = [this] { owner_.schedule_flush(); };
    context_.write_quota.wait(*deferred_);
  }
  std::ranges::move(pending_, std::back_inserter(deferred_->frames));
  deferred_->bytes += pending_bytes_;
  end_turn();
}

void Outbox::take_back_deferred() {
  std::vector<FrameRef>& frames = deferred_->frames;
  pending_.insert(pending_.begin(), std::move_iterator(frames.begin()),
                  std::move_iterator(frames.end()));
  pending_bytes_ += deferred_->bytes;
  deferred_.reset();
}

void Outbox::on_writable() {
  thread_checker_.check();
  blocked_ = sink_ == nullptr;
  if (!active_) return;
  active_->backlog.set_blocked(blocked_, context_.timers.now());
  owner_.schedule_flush();
}

void Outbox::detach() {
  thread_checker_.check();
  sink_ = nullptr;
  blocked_ = true;
  if (active_) active_->backlog.set_parked(true);
}

void Outbox::attach(FrameSink& sink) {
  sink_ = &sink;
  if (active_) active_->backlog.set_parked(false);
  on_writable();
}

void Outbox::await_low_watermark(std::weak_ptr<Producer> producer) {
  flush();
  if (closed_) return;
  const std::uint64_t queued = report().queued_events;
  if (queued == 0) return owner_.on_low_watermark(producer);
  // A stalled client could otherwise collect the watermarks of any number of ended producers.
  std::erase_if(active_->watermarks, [](const Watermark& old) { return old.producer.expired(); });
  active_->watermarks.push_back({sent_ + queued, std::move(producer)});
}

void Outbox::set_policy(const SlowClientPolicy& policy) {
  thread_checker_.check();
  policy_ = policy;
  if (active_) owner_.schedule_flush();
}

void Outbox::close() {
  thread_checker_.check();
  context_.ref_counter.commit();
  const BacklogReport last = report();
  const std::uint64_t lost = counts_loss_ ? last.queued_events : 0;
  dropped_ = last.dropped + lost;
  enqueued_ -= last.queued_events - lost;
  closed_ = true;
  if (active_) update_totals({});
  if (BacklogTotals* totals = owner_.totals()) totals->count(DropReason::session_ended, lost);
  active_.reset();
  deferred_.reset();
  end_turn();
  set_congested(false);
}

void Outbox::close_without_loss() {
  counts_loss_ = false;
  close();
}

BacklogReport Outbox::report() const {
  thread_checker_.check();
  BacklogReport report{.enqueued = enqueued_, .sent = sent_, .dropped = dropped_};
  report.policy = policy_.policy;
  report.queued_bytes = pending_bytes_;
  report.queued_events = count_events(pending_);
  if (deferred_) {
    report.queued_bytes += deferred_->bytes;
    report.queued_events += count_events(deferred_->frames);
  }
  if (active_) active_->backlog.add_to_report(report, context_.timers.now());
  return report;
}

// All writes to the sink go through here, so that they are counted.
std::size_t Outbox::write(std::span<const FrameRef> frames) {
  if (blocked_) return 0;
  const std::size_t taken = sink_->write(frames);
  std::uint64_t events = 0;
  const auto count_sent = [&] {
    sent_ += events;
    if (events > 0) owner_.on_events_written(std::exchange(events, 0));
  };
  for (const FrameRef& frame : frames.first(taken)) {
    written_bytes_ += frame->size();
    if (frame->is_event()) [[likely]] {
      ++events;
    } else if (frame->kind() == FrameKind::checkpoint) {
      count_sent();
      owner_.on_checkpoint_written(frame->bytes());
    }
  }
  count_sent();
  blocked_ = taken < frames.size();
  return taken;
}

void Outbox::begin_turn() {
  if (!context_.spare_lists.empty()) {
    pending_ = std::move(context_.spare_lists.back());
    context_.spare_lists.pop_back();
  }
  owner_.schedule_flush();
}

void Outbox::end_turn() {
  std::vector<FrameRef> list = std::exchange(pending_, {});
  list.clear();
  if (list.capacity() > 0 && list.capacity() <= kMaxSpareListCapacity &&
      context_.spare_lists.size() < kMaxSpareLists) {
    context_.spare_lists.push_back(std::move(list));
  }
  pending_bytes_ = 0;
  needs_backlog_ = false;
}

// Writes the backlog, then the pending frames. Returns how many pending frames were consumed.
std::size_t Outbox::write_what_fits(std::uint64_t quota, Instant now) {
  const std::uint64_t until_written = written_bytes_ + std::min(quota, kMaxFlushBytes);
  const auto end = pending_.begin() + std::ssize(first_bytes(pending_, kMaxFlushBytes));
  auto next = pending_.begin();
  while (drain(until_written, now) && next != end && !blocked_) {
    const auto writable_end = std::find_if_not(next, end, is_directly_writable);
    if (next != writable_end) next += static_cast<std::ptrdiff_t>(write({next, writable_end}));
    for (; next != end && !is_directly_writable(*next); ++next) {
      ensure_backlog(now).backlog.append(std::move(*next), now);
    }
  }
  if (end != pending_.end() && !blocked_) owner_.schedule_flush();
  return static_cast<std::size_t>(next - pending_.begin());
}

// Returns whether the backlog is now empty.
bool Outbox::drain(std::uint64_t until_written, Instant now) {
  while (active_ && !active_->backlog.empty()) {
    if (blocked_) return false;
    if (written_bytes_ >= until_written) {
      owner_.schedule_flush();
      return false;
    }
    if (!active_->backlog.write_batch(*this, now)) return false;
  }
  return true;
}

Outbox::ActiveBacklog& Outbox::ensure_backlog(Instant now) {
  if (!active_) {
    // NOLINTNEXTLINE(modernize-make-unique): that cannot initialise immovable members in place.
    active_.reset(new ActiveBacklog{
        {policy_, notices_, context_.budget, context_.spill, owner_.flush_waker(), now},
        {context_.timers, [this] { owner_.schedule_flush(); }}});
    active_->backlog.set_parked(sink_ == nullptr);
  }
  return *active_;
}

void Outbox::enforce_policy(std::uint64_t quota, Instant now) {
  Backlog& backlog = active_->backlog;
  if (backlog.empty()) return end_backlog();

  backlog.set_blocked(blocked_, now);
  const Backlog::EnforceResult result = backlog.enforce(quota, now);
  if (backlog.limit_hit() && !std::exchange(active_->reported_slow, true)) {
    owner_.on_slow(*backlog.limit_hit(), report());
  }
  if (result.evict) {
    close();
    return owner_.on_evicted(*result.evict);
  }
  set_congested(result.congested);
  if (result.more_to_spill) owner_.schedule_flush();

  if (active_->check_timer.running()) return;
  update_totals(report());
  const Instant aged = backlog.age_deadline();
  const bool can_wait = sink_ == nullptr && context_.spill != nullptr;
  const Instant check = now + (can_wait ? kParkedCheckInterval : kCheckInterval);
  active_->check_timer.start_at(std::min(check, aged > now ? aged : Instant::max()));
}

void Outbox::wake_producers() {
  if (active_->watermarks.empty()) return;
  const bool has_events = report().queued_events > 0;
  std::erase_if(active_->watermarks, [&](const Watermark& watermark) {
    if (has_events && sent_ < watermark.sent) return false;
    owner_.on_low_watermark(watermark.producer);
    return true;
  });
}

void Outbox::end_backlog() {
  const std::uint64_t dropped = active_->backlog.dropped();
  const bool was_slow = active_->reported_slow;
  dropped_ += dropped;
  update_totals({});
  active_.reset();
  set_congested(false);
  if (was_slow) owner_.on_recovered(dropped);
}

void Outbox::update_totals(const BacklogReport& state) {
  BacklogTotals* totals = owner_.totals();
  if (totals == nullptr) return;
  totals->replace(std::exchange(active_->in_totals, state), state);
  totals->count(active_->backlog.take_drops());
}

void Outbox::set_congested(bool congested) {
  if (std::exchange(congested_, congested) != congested) owner_.on_congested(congested);
}

}  // namespace spillway::policy
