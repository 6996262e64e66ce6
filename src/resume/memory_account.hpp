// The memory that one realm's resumable clients hold outside their outboxes: unconfirmed events,
// parked subscriptions and testaments. None of it can spill. It counts in the router's memory
// budget. Owned by the realm's thread.
#pragma once

#include <algorithm>
#include <cstdint>

#include "policy/memory_budget.hpp"

namespace spillway::resume {

class MemoryAccount {
 public:
  // The bounds of window_bytes().
  static constexpr std::uint64_t kMinWindow = std::uint64_t{16} << 10;
  static constexpr std::uint64_t kMaxWindow = std::uint64_t{4} << 20;

  explicit MemoryAccount(policy::MemoryBudget& budget) : budget_(budget) {}
  MemoryAccount(const MemoryAccount&) = delete;
  MemoryAccount& operator=(const MemoryAccount&) = delete;
  ~MemoryAccount() { budget_.refund(charged_); }

  std::uint64_t bytes() const { return bytes_; }
  void add(std::uint64_t bytes) {
    bytes_ += bytes;
    if (bytes_ > charged_) settle();
  }
  void remove(std::uint64_t bytes) {
    bytes_ -= bytes;
    if (bytes_ == 0 || charged_ - bytes_ > 2 * kStep) settle();
  }

  void add_window() { ++windows_; }
  void remove_window() { --windows_; }
  // How many unconfirmed bytes a connection may have. When memory is short, all connections share a
  // quarter of the budget.
  std::uint64_t window_bytes() const { return window_bytes_; }

  // Past this, parked state must go. The floor is for routers that spill everything at once.
  bool is_over_limit() const { return bytes_ > std::max(budget_.limit() / 4 * 3, 2 * kMaxWindow); }

 private:
  // The budget is shared between threads, so it is charged in steps and not for each event.
  static constexpr std::uint64_t kStep = std::uint64_t{16} << 10;

  void settle() {
    const std::uint64_t charge = (bytes_ + kStep - 1) / kStep * kStep;
    charge > charged_ ? budget_.charge(charge - charged_) : budget_.refund(charged_ - charge);
    charged_ = charge;
    const std::uint64_t quarter = budget_.limit() / 4;
    // Connections that came when there were fewer hold more than their share.
    const std::uint64_t share =
        bytes_ > 2 * quarter ? 0 : quarter / std::max<std::uint64_t>(windows_, 1);
    const bool is_short = bytes_ > quarter || budget_.is_exceeded();
    window_bytes_ = is_short ? std::clamp(share, kMinWindow, kMaxWindow) : kMaxWindow;
  }

  policy::MemoryBudget& budget_;
  std::uint64_t bytes_ = 0;
  std::uint64_t charged_ = 0;
  std::uint64_t window_bytes_ = kMaxWindow;
  std::uint64_t windows_ = 0;
};

}  // namespace spillway::resume
