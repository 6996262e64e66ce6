// The memory budget shared by all of a router's backlogs. Any thread may call it.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <map>

#include "wamp/messages/frame.hpp"

namespace spillway::policy {

// Past a budget, the backlog of the greatest weight goes first. Nobody waits for a parked one, so
// it counts double.
constexpr std::uint64_t eviction_weight(std::uint64_t bytes, bool is_parked) {
  return is_parked ? 2 * bytes : bytes;
}

class MemoryBudget {
 public:
  explicit MemoryBudget(std::uint64_t limit) : limit_(limit) {}

  std::uint64_t limit() const { return limit_; }
  std::uint64_t used() const { return used_.load(std::memory_order_relaxed); }
  bool is_exceeded() const { return used() > limit_; }

  // One backlog's share of the budget. A frame that several backlogs hold is counted once, and so
  // is the base of several frames.
  class Share {
   public:
    explicit Share(MemoryBudget& budget) : budget_(budget) { ++budget_.shares_; }
    Share(const Share&) = delete;
    Share& operator=(const Share&) = delete;
    ~Share() {
      update_rank(false);
      --budget_.shares_;
    }

    const MemoryBudget& budget() const { return budget_; }
    bool is_parked() const { return parked_; }
    void set_parked(bool parked) { parked_ = parked; }

    // `reference` is the backlog's own overhead for holding the frame, in bytes.
    void hold(Frame& frame, std::uint64_t reference) {
      add(frame, reference);
      if (frame.has_base()) [[unlikely]] {
        hold_base(*frame.base());
      }
    }

    void release(Frame& frame, std::uint64_t reference) {
      remove(frame, reference);
      if (frame.has_base()) [[unlikely]] {
        release_base(*frame.base());
      }
    }

    // Whether this backlog must release memory. One that holds less than half the average is
    // exempt, so that a short backlog does not suffer for a long one. Together those hold under
    // half the total.
    bool over_budget() const {
      const std::uint64_t used = budget_.used();
      return used > budget_.limit_ && 2 * held_ * budget_.shares_ >= used;
    }
    // Whether it must do so even by losing events. Until the budget is passed by an eighth, it may
    // wait for a larger backlog to make room.
    bool must_drop() const {
      return over_budget() &&
             (budget_.used() > budget_.limit_ + budget_.limit_ / 8 || is_largest());
    }

    // Tells the other shares this one's size. They wait only for one that can release memory.
    void update_rank(bool can_release);
    // Compares weights, to within an eighth.
    bool is_largest() const;

   private:
    void add(Frame& frame, std::uint64_t reference) {
      const std::uint64_t footprint = frame.footprint();
      const bool first = frame.backlogs.fetch_add(1, std::memory_order_acq_rel) == 0;
      held_ += footprint + reference;
      budget_.used_.fetch_add(reference + (first ? footprint : 0), std::memory_order_relaxed);
    }
    void remove(Frame& frame, std::uint64_t reference) {
      const std::uint64_t footprint = frame.footprint();
      const bool last = frame.backlogs.fetch_sub(1, std::memory_order_acq_rel) == 1;
      held_ -= footprint + reference;
      budget_.used_.fetch_sub(reference + (last ? footprint : 0), std::memory_order_relaxed);
    }
    void hold_base(Frame& base);
    void release_base(Frame& base);

    MemoryBudget& budget_;
    std::uint64_t held_ = 0;
    std::map<const Frame*, std::size_t> bases_;  // how many of its frames have each
    std::size_t rank_ = 0;                       // as the others know it, or zero
    bool parked_ = false;
  };

  // For memory that is not a frame, such as the index of a backlog's disk part.
  void charge(std::uint64_t bytes) { used_.fetch_add(bytes, std::memory_order_relaxed); }
  void refund(std::uint64_t bytes) { used_.fetch_sub(bytes, std::memory_order_relaxed); }

 private:
  // Eight for each power of two.
  static constexpr std::size_t kRanks = std::size_t{64} * 8;

  const std::uint64_t limit_;
  std::atomic<std::uint64_t> used_{0};
  std::atomic<std::uint64_t> shares_{0};
  std::array<std::atomic<std::uint32_t>, kRanks> shares_by_rank_{};
};

}  // namespace spillway::policy
