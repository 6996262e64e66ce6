// What an outbox could not write, and the slow-client policy that governs it. It exists only while
// there is something queued, and belongs to its outbox's thread.
#pragma once

#include <functional>
#include <optional>
#include <spillway/slow_client.hpp>
#include <utility>

#include "policy/backlog_totals.hpp"
#include "policy/cause_meter.hpp"
#include "policy/memory_backlog.hpp"
#include "policy/settled_backlog.hpp"

namespace spillway::policy {

class Backlog {
 public:
  // `policy` and `notices` are the outbox's. `spill` is null where spilling is off.
  Backlog(const SlowClientPolicy& policy, GapNotices& notices, MemoryBudget& budget,
          SpillStore* spill, std::function<void()> wake, Instant now);

  bool empty() const { return settled_.empty() && memory_.empty(); }
  // Adds this backlog's part to the report.
  void describe(BacklogReport& report, Instant now) const;
  void set_blocked(bool blocked, Instant now) { meter_.set_blocked(blocked, now); }

  // Offers the sink one batch from the front. False while that has to come from the disk first.
  bool offer(Sink& sink, Instant now);

  // Queues a frame, or the gap that a loss stands for. admit() then lets a dropping policy act.
  void append(FrameRef frame, Instant now);
  void admit(FrameRef frame, Instant now);

  struct Verdict {
    std::optional<Bound> evict;
    bool congested = false;      // it must give memory back, and the disk cannot take it yet
    bool more_to_spill = false;  // it stopped spilling only to let others have the thread
  };
  // Applies the policy and the budgets, spilling about `quota` bytes at most.
  Verdict enforce(std::uint64_t quota, Instant now);

  // The first limit that this backlog has crossed.
  std::optional<Bound> crossed() const { return crossed_; }
  std::uint64_t dropped() const { return dropped_; }
  // Those since the last call.
  Drops take_drops() { return std::exchange(recent_drops_, {}); }
  // When the policy will act on age alone.
  Instant age_deadline() const;

 private:
  std::optional<Instant> oldest_event() const;
  std::optional<Bound> past_limit(const Tally& size, std::optional<Instant> oldest,
                                  Instant now) const;
  std::optional<Bound> past_drop_limit(Instant now) const;
  void cross(Bound bound) { crossed_ = crossed_.value_or(bound); }
  void count(Drop why) {
    ++dropped_;
    ++recent_drops_[static_cast<std::size_t>(why)];
  }
  void shed(Instant now);
  std::optional<Bound> protected_frames_past_limit(Instant now) const;
  void spill(std::uint64_t quota, Instant now, Verdict& verdict);

  const SlowClientPolicy& policy_;
  GapNotices& notices_;
  SpillStore* spill_;
  std::function<void()> wake_;
  MemoryBudget::Share share_;
  SettledBacklog settled_{share_};
  MemoryBacklog memory_{share_};
  CauseMeter meter_;
  std::optional<Bound> crossed_;
  std::uint64_t dropped_ = 0;
  Drops recent_drops_{};
};

}  // namespace spillway::policy
