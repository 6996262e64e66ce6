// The memory budget shared by all of a router's backlogs. Any thread may call it.
#pragma once

#include <atomic>
#include <cstdint>

#include "wamp/messages/frame.hpp"

namespace spillway::policy {

class MemoryBudget {
 public:
  explicit MemoryBudget(std::uint64_t limit) : limit_(limit) {}

  std::uint64_t limit() const { return limit_; }
  std::uint64_t used() const { return used_.load(std::memory_order_relaxed); }
  bool is_exceeded() const { return used() > limit_; }
  bool has_parked_shares() const { return parked_shares_ > 0; }

  // One backlog's share of the budget. A frame that several backlogs hold is counted once.
  class Share {
   public:
    explicit Share(MemoryBudget& budget) : budget_(budget) { ++budget_.shares_; }
    Share(const Share&) = delete;
    Share& operator=(const Share&) = delete;
    ~Share() {
      set_parked(false);
      --budget_.shares_;
    }

    const MemoryBudget& budget() const { return budget_; }
    bool is_parked() const { return parked_; }
    void set_parked(bool parked) {
      if (parked == parked_) return;
      parked_ = parked;
      parked ? ++budget_.parked_shares_ : --budget_.parked_shares_;
    }

    // `reference` is the backlog's own overhead for holding the frame, in bytes.
    void hold(Frame& frame, std::uint64_t reference) {
      const std::uint64_t footprint = frame.footprint();
      const bool first = frame.backlogs.fetch_add(1, std::memory_order_acq_rel) == 0;
      held_ += footprint + reference;
      budget_.used_.fetch_add(reference + (first ? footprint : 0), std::memory_order_relaxed);
    }

    void release(Frame& frame, std::uint64_t reference) {
      const std::uint64_t footprint = frame.footprint();
      const bool last = frame.backlogs.fetch_sub(1, std::memory_order_acq_rel) == 1;
      held_ -= footprint + reference;
      budget_.used_.fetch_sub(reference + (last ? footprint : 0), std::memory_order_relaxed);
    }

    // Whether this backlog must release memory. One that holds less than half the average is
    // exempt, so that a short backlog does not suffer for a long one. Together those hold under
    // half the total.
    bool over_budget() const {
      const std::uint64_t used = budget_.used();
      return used > budget_.limit_ && 2 * held_ * budget_.shares_ >= used;
    }

   private:
    MemoryBudget& budget_;
    std::uint64_t held_ = 0;
    bool parked_ = false;
  };

  // For memory that is not a frame, such as the index of a backlog's disk part.
  void charge(std::uint64_t bytes) { used_.fetch_add(bytes, std::memory_order_relaxed); }
  void refund(std::uint64_t bytes) { used_.fetch_sub(bytes, std::memory_order_relaxed); }

 private:
  const std::uint64_t limit_;
  std::atomic<std::uint64_t> used_{0};
  std::atomic<std::uint64_t> shares_{0};
  std::atomic<std::uint64_t> parked_shares_{0};
};

}  // namespace spillway::policy
