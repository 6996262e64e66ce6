// Everything on its way to one client. Frames collect during a loop turn, and flush() writes them
// together; only what the sink leaves becomes a backlog, and only then can a policy act.
// An outbox belongs to the thread of its connection.
#pragma once

#include <functional>
#include <memory>
#include <spillway/slow_client.hpp>
#include <vector>

#include "policy/backlog_report.hpp"
#include "policy/backlog_totals.hpp"
#include "policy/frame_sharer.hpp"
#include "policy/gap_notices.hpp"
#include "policy/memory_budget.hpp"
#include "policy/sink.hpp"
#include "policy/spill_store.hpp"
#include "policy/tally.hpp"
#include "policy/timers.hpp"

namespace spillway::policy {

// What the outboxes of one thread share.
struct OutboxContext {
  Timers& timers;
  MemoryBudget& budget;
  SpillStore* spill;  // null where spilling is off
  // Lent out for a turn, so that an idle outbox holds no memory and a busy one allocates none.
  std::vector<std::vector<FrameRef>> spare_lists;
  FrameSharer sharer;
};

class Outbox : private Sink {
 public:
  // None of these may destroy the outbox.
  class Owner {
   public:
    virtual ~Owner() = default;
    // flush() is to be called at the end of this loop turn.
    virtual void schedule_flush() = 0;
    // A function that does the same from any thread.
    virtual std::function<void()> flush_waker() = 0;

    virtual void on_slow(Bound limit, const BacklogReport& report) = 0;
    virtual void on_recovered(std::uint64_t dropped) = 0;
    // The outbox has closed itself.
    virtual void on_evicted(Bound reason) = 0;
    // While it is congested, whoever feeds this outbox must wait for the disk.
    virtual void on_congested(bool congested) = 0;

    // Where the backlog is counted, if anywhere: as it begins and ends, and at each review.
    virtual BacklogTotals* totals() { return nullptr; }
  };

  Outbox(OutboxContext& context, Owner& owner, Sink& sink, const PeerInfo& peer);
  Outbox(const Outbox&) = delete;
  Outbox& operator=(const Outbox&) = delete;
  ~Outbox() override;

  void push(const FrameRef& frame) {
    if (fresh_.empty()) [[unlikely]]
      begin_turn();
    fresh_bytes_ += frame->size();
    if (frame->is_event()) [[likely]] {
      ++enqueued_;
    } else {
      enqueued_ += frame->is_loss() ? 1U : 0U;
      needs_backlog_ = needs_backlog_ || frame->kind() != FrameKind::reply;
    }
    fresh_.push_back(context_.sharer.share(frame));
  }

  // What has been pushed since the last flush().
  std::size_t fresh_bytes() const { return fresh_bytes_; }
  bool has_backlog() const { return episode_ != nullptr; }
  bool empty() const { return fresh_.empty() && !has_backlog(); }

  void flush();
  // The sink is no longer blocked.
  void on_writable();

  // It governs the backlog from now on, but frames that are on disk already will be sent.
  void set_policy(const SlowClientPolicy& policy);

  // Counts all that is queued, and all that is pushed later, as dropped.
  void close();

  BacklogReport report() const;

 private:
  struct Episode;

  std::size_t write(std::span<const FrameRef> frames) override;
  void begin_turn();
  void end_turn();
  std::size_t write_what_fits(std::uint64_t quota, Instant now);
  bool drain(std::uint64_t until_written, Instant now);
  Episode& episode(Instant now);
  void judge(std::uint64_t quota, Instant now);
  void end_episode();
  void enter_in_totals(const BacklogReport& state);
  void set_congested(bool congested);

  OutboxContext& context_;
  Owner& owner_;
  Sink& sink_;
  std::vector<FrameRef> fresh_;
  std::size_t fresh_bytes_ = 0;
  std::uint64_t enqueued_ = 0;
  bool needs_backlog_ = false;  // a fresh frame is a loss, or switches gap notices
  bool blocked_ = false;
  bool congested_ = false;
  bool closed_ = false;
  std::uint64_t sent_ = 0;
  std::uint64_t written_bytes_ = 0;
  std::uint64_t dropped_ = 0;  // before the current episode
  SlowClientPolicy policy_;
  GapNotices notices_;
  std::unique_ptr<Episode> episode_;
};

}  // namespace spillway::policy
