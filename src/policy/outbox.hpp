// The queue of frames to one client. Frames collect during a loop turn, and flush() writes them
// together. Only what the sink does not accept becomes a backlog, and only then does the
// slow-client policy apply. It belongs to the session, and can outlive its sink. Owned by one I/O
// thread.
#pragma once

#include <functional>
#include <memory>
#include <spillway/slow_client.hpp>
#include <vector>

#include "base/thread_checker.hpp"
#include "base/timers.hpp"
#include "policy/backlog_report.hpp"
#include "policy/backlog_totals.hpp"
#include "policy/batched_ref_counter.hpp"
#include "policy/confirmation_tracker.hpp"
#include "policy/frame_sink.hpp"
#include "policy/gap_notices.hpp"
#include "policy/memory_budget.hpp"
#include "policy/peer.hpp"
#include "policy/queue_size.hpp"
#include "policy/spill_store.hpp"
#include "policy/write_quota.hpp"

namespace spillway::policy {

// State shared by the outboxes of one thread.
struct OutboxContext {
  Timers& timers;
  MemoryBudget& budget;
  SpillStore* spill;  // null if spilling is off
  // Frame lists that outboxes borrow for one turn, so that an idle outbox holds no memory and a
  // busy one does not allocate.
  std::vector<std::vector<FrameRef>> spare_lists;
  BatchedRefCounter ref_counter;
  WriteQuota write_quota{timers};
  CheckpointPacer checkpoint_pacer{};
};

class Outbox : private FrameSink {
 public:
  // Callbacks to the outbox's owner. None of them may destroy the outbox.
  class Owner {
   public:
    virtual ~Owner() = default;
    // Requests a call to flush() at the end of this loop turn.
    virtual void schedule_flush() = 0;
    // Returns a function that schedules a flush from any thread.
    virtual std::function<void()> flush_waker() = 0;

    // A client is slow from when its backlog first reaches a limit until the backlog is empty.
    virtual void on_slow(LimitKind limit, const BacklogReport& report) = 0;
    virtual void on_recovered(std::uint64_t dropped) = 0;
    // The outbox has closed itself.
    virtual void on_evicted(LimitKind reason) = 0;
    // While the outbox is congested, its publishers must pause until the disk catches up.
    virtual void on_congested(bool congested) = 0;

    // The sink has taken these. The calls come in the order of the frames.
    virtual void on_events_written(std::uint64_t /*count*/) {}
    virtual void on_checkpoint_written(std::string_view /*bytes*/) {}

    // Must pass the call on to the producer, on the producer's thread.
    virtual void on_low_watermark(const std::weak_ptr<Producer>& /*producer*/) {}

    // The totals to add the backlog to, or null. They are updated when it begins and ends, and at
    // each periodic check.
    virtual BacklogTotals* totals() { return nullptr; }
  };

  Outbox(OutboxContext& context, Owner& owner, FrameSink& sink, const PeerInfo& peer);
  ~Outbox() override;

  void push(const FrameRef& frame) {
    thread_checker_.check();
    if (pending_.empty()) [[unlikely]]
      begin_turn();
    pending_bytes_ += frame->size();
    if (frame->is_event()) [[likely]] {
      ++enqueued_;
    } else {
      enqueued_ += frame->is_loss_marker() ? 1U : 0U;
      needs_backlog_ = needs_backlog_ || frame->kind() > FrameKind::checkpoint;
    }
    pending_.push_back(context_.ref_counter.make_ref(frame));
  }

  // Writes events and replies from where they lie, if nothing is ahead of them. Returns how many
  // the sink took. The caller must push the rest.
  std::size_t write_through(std::span<const FrameRef> frames);

  // Queues the notice of a loss that happened elsewhere. No policy counts or drops it.
  void push_gap(Gap gap);
  // Makes gap notices from the start, for a sink that is not a client.
  void enable_gap_notices(SubscriptionId on_gap) { notices_.enable(on_gap); }

  // The bytes pushed since the last flush().
  std::size_t pending_bytes() const { return pending_bytes_; }
  bool has_backlog() const { return active_ != nullptr; }
  bool empty() const { return pending_.empty() && !has_backlog() && !deferred_; }

  void flush();
  // Like flush(), but large frames may wait for the thread's WriteQuota. They are no backlog, so no
  // policy acts on them. Anything but more of the same publication ends the wait, so little can
  // collect.
  void flush_or_defer();
  // Call this when the sink is no longer blocked.
  void on_writable();

  // Without a sink, the outbox acts as if its sink were blocked: frames become a backlog, under the
  // same policy and budgets, and go to the next sink in order. That backlog counts as parked.
  void detach();
  void attach(FrameSink& sink);

  // Reports the producer to the owner, once, when as many events have been sent as are queued now,
  // or none is left. The watermark is no fixed level, which other busy subscriptions could keep the
  // backlog above for ever.
  void await_low_watermark(std::weak_ptr<Producer> producer);

  // Applies to the existing backlog too, but frames that are already on disk will still be sent.
  void set_policy(const SlowClientPolicy& policy);

  // Drops everything that is queued or is pushed later, and counts it as dropped.
  void close();
  // Likewise, but it counts as never enqueued, because the events are kept elsewhere too.
  void close_without_loss();

  BacklogReport report() const;

 private:
  struct ActiveBacklog;
  struct Deferred;
  struct Watermark {
    std::uint64_t sent;
    std::weak_ptr<Producer> producer;
  };

  std::size_t write(std::span<const FrameRef> frames) override;
  bool continues_deferred() const;
  void defer();
  void take_back_deferred();
  void begin_turn();
  void end_turn();
  std::size_t write_what_fits(std::uint64_t quota, Instant now);
  bool drain(std::uint64_t until_written, Instant now);
  ActiveBacklog& ensure_backlog(Instant now);
  void enforce_policy(std::uint64_t quota, Instant now);
  void wake_producers();
  void end_backlog();
  void update_totals(const BacklogReport& state);
  void set_congested(bool congested);

  OutboxContext& context_;
  Owner& owner_;
  FrameSink* sink_;  // null while detached
  std::vector<FrameRef> pending_;
  std::size_t pending_bytes_ = 0;
  std::uint64_t enqueued_ = 0;
  bool needs_backlog_ = false;  // a pending frame is a loss marker or a gap-notice switch
  bool blocked_ = false;        // always, while detached
  bool congested_ = false;
  bool closed_ = false;
  bool counts_loss_ = true;
  std::uint64_t sent_ = 0;
  std::uint64_t written_bytes_ = 0;
  std::uint64_t dropped_ = 0;  // before the current backlog
  SlowClientPolicy policy_;
  GapNotices notices_;
  std::unique_ptr<ActiveBacklog> active_;
  std::unique_ptr<Deferred> deferred_;  // what precedes `pending_`; never beside a backlog
  [[no_unique_address]] ThreadChecker thread_checker_;
};

}  // namespace spillway::policy
