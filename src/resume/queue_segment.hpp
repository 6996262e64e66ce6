// One part of an EventQueue: frames that must be sent again, and behind them an outbox of frames
// that were never sent. The outbox applies the slow-client policy and the budgets, and spills.
// Owned by the realm's thread.
#pragma once

#include <memory>
#include <optional>

#include "resume/context.hpp"
#include "resume/unconfirmed_frames.hpp"

namespace spillway::resume {

// Where queued frames go: to a session, to another node, or into a file.
class QueueReader {
 public:
  virtual ~QueueReader() = default;
  virtual bool has_room() const = 0;
  // It may call EventQueue::set_aside(), and nothing else of the queue.
  virtual void take(const FrameRef& frame, bool was_sent) = 0;
};

class QueueSegment final : private policy::Outbox::Owner,
                           private policy::FrameSink,
                           private FlushScheduler::Job {
 public:
  class Owner {
   public:
    virtual ~Owner() = default;
    // Null unless it is this segment's turn to be read.
    virtual QueueReader* reader_of(const QueueSegment& segment) = 0;
    // Called after a scheduled flush. It alone may destroy the segment.
    virtual void on_flushed(QueueSegment& segment) = 0;
    virtual void on_slow(policy::LimitKind limit, const policy::BacklogReport& report) = 0;
    virtual void on_recovered(std::uint64_t dropped) = 0;
    virtual void on_congested(bool congested) = 0;
  };

  QueueSegment(Context& context, Owner& owner, Serializer serializer,
               const SlowClientPolicy& policy);
  // What is left counts as dropped.
  ~QueueSegment() override;

  void push(const FrameRef& event);
  void push(policy::Gap gap) { outbox_.push_gap(std::move(gap)); }
  void flush() { outbox_.flush(); }
  void schedule_flush() override { context_.flushes.schedule(*this); }
  // Passes frames to the reader while it has room. Returns whether none is left.
  bool drain(QueueReader& reader);

  UnconfirmedFrames& sent() { return sent_; }
  bool has_unsent() const { return !outbox_.empty(); }
  void set_policy(const SlowClientPolicy& policy) { outbox_.set_policy(policy); }
  // Past a budget, a parked backlog counts double.
  void set_parked(bool parked) { parked ? outbox_.detach() : outbox_.attach(*this); }
  // Counts the segment itself in the memory account, and evicts it if that is over its limit.
  void charge();
  std::optional<policy::LimitKind> eviction() const { return eviction_; }
  policy::BacklogReport report() const;

  SubscriptionId set_aside_for{};  // zero unless it holds one late subscription's events

 private:
  std::size_t write(std::span<const FrameRef> frames) override;

  void run() override;
  std::function<void()> flush_waker() override;
  void on_slow(policy::LimitKind limit, const policy::BacklogReport& report) override;
  void on_recovered(std::uint64_t dropped) override;
  void on_evicted(policy::LimitKind reason) override;
  void on_congested(bool congested) override { owner_.on_congested(congested); }
  policy::BacklogTotals* totals() override { return &context_.totals; }

  Context& context_;
  Owner& owner_;
  UnconfirmedFrames sent_;
  std::shared_ptr<QueueSegment*> self_;  // held weakly by the spill thread's wake-ups
  bool refused_ = false;                 // the outbox waits to hear that there is room
  bool slow_ = false;
  bool is_charged_ = false;
  std::optional<policy::LimitKind> eviction_;
  policy::Outbox outbox_;
};

}  // namespace spillway::resume
