// The frames that an outbox could not write, and the slow-client policy applied to them. It exists
// only while frames are queued. Owned by its outbox's thread.
#pragma once

#include <functional>
#include <optional>
#include <spillway/slow_client.hpp>
#include <utility>

#include "policy/backlog_totals.hpp"
#include "policy/memory_backlog.hpp"
#include "policy/spilled_backlog.hpp"
#include "policy/stall_classifier.hpp"

namespace spillway::policy {

class Backlog {
 public:
  // `policy` and `notices` belong to the outbox. `spill` is null if spilling is off.
  Backlog(const SlowClientPolicy& policy, GapNotices& notices, MemoryBudget& budget,
          SpillStore* spill, std::function<void()> wake, Instant now);

  bool empty() const { return spilled_.empty() && memory_.empty(); }
  void add_to_report(BacklogReport& report, Instant now) const;
  void set_blocked(bool blocked, Instant now) { classifier_.set_blocked(blocked, now); }
  // A parked backlog has no client. Past a budget, it counts double: see eviction_weight().
  void set_parked(bool parked);

  // Writes one batch from the front to the sink. Returns false if it must be read from disk first.
  bool write_batch(FrameSink& sink, Instant now);

  // Both queue a frame, or a gap if the frame is a loss marker. append_with_policy() then lets a
  // dropping policy act.
  void append(FrameRef frame, Instant now);
  void append_with_policy(FrameRef frame, Instant now);
  void append_gap(Gap gap, Instant now) { memory_.append_gap(std::move(gap), now); }

  struct EnforceResult {
    std::optional<LimitKind> evict;
    bool congested = false;      // over the memory budget, and the disk has no room yet
    bool more_to_spill = false;  // spilling stopped at the quota, to yield the thread
  };
  // Applies the policy and the budgets, spilling at most about `quota` bytes.
  EnforceResult enforce(std::uint64_t quota, Instant now);

  // The first limit that this backlog exceeded, if any.
  std::optional<LimitKind> limit_hit() const { return limit_hit_; }
  std::uint64_t dropped() const { return dropped_; }
  // Returns the drops since the last call.
  DropCounts take_drops() { return std::exchange(recent_drops_, {}); }
  // When the oldest event will exceed the policy's max_age.
  Instant age_deadline() const;

 private:
  std::optional<Instant> oldest_event() const;
  std::optional<LimitKind> exceeded_limit(const QueueSize& size, std::optional<Instant> oldest,
                                          Instant now) const;
  std::optional<LimitKind> exceeded_drop_limit(Instant now) const;
  void note_limit_hit(LimitKind limit) { limit_hit_ = limit_hit_.value_or(limit); }
  void count(DropReason why, std::uint64_t events = 1) {
    dropped_ += events;
    recent_drops_[static_cast<std::size_t>(why)] += events;
  }
  bool write_spilled(FrameSink& sink, Instant now);
  bool can_release_memory() const;
  void drop_excess(Instant now);
  std::optional<LimitKind> exceeded_protected_limit(Instant now) const;
  void spill(std::uint64_t quota, Instant now, EnforceResult& result);

  const SlowClientPolicy& policy_;
  GapNotices& notices_;
  SpillStore* spill_;
  std::function<void()> wake_;
  MemoryBudget::Share share_;
  SpilledBacklog spilled_{share_};
  MemoryBacklog memory_{share_};
  StallClassifier classifier_;
  std::optional<LimitKind> limit_hit_;
  std::uint64_t dropped_ = 0;
  DropCounts recent_drops_{};
};

}  // namespace spillway::policy
