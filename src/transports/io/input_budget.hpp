// The limit `max_input`: the memory of all input that has been read, and not yet handled.
//
// While less than half is used, connections read freely. Past that the budget is tight, and a
// connection reads only its allowance, unless it has been granted room for its whole message. So
// every message that is being read can be finished. Thread-safe.
#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <list>
#include <mutex>

namespace spillway::transports {

class InputBudget {
 public:
  // What each connection may hold outside the budget, so that small messages never wait.
  static constexpr std::size_t kAllowance = std::size_t{4} << 10;

  // A request for room. It lasts from request() until release().
  struct Claim {
    std::size_t held = 0;              // counted by hold(), and part of `size`
    std::size_t size = 0;              // of the whole message
    std::function<void()> on_granted;  // called under a lock, on any thread
    std::atomic<bool> is_granted{false};
    std::list<Claim*>::iterator place;  // while it waits
  };

  explicit InputBudget(std::size_t limit) : limit_(limit) {}

  std::size_t limit() const { return limit_; }
  std::size_t used() const {
    return held_.load(std::memory_order_relaxed) + granted_.load(std::memory_order_relaxed);
  }
  bool is_tight() const { return used() > limit_ / 2; }
  // So much is held without a grant that no further connection may keep its input while it waits.
  bool is_exhausted() const { return held_.load(std::memory_order_relaxed) > limit_ / 4 * 3; }
  bool has_waiters() const { return has_waiters_; }
  // An eighth of the budget is kept for such claims.
  bool is_small(std::size_t size) const { return size <= limit_ / 256; }

  // For input that has been read already, and so cannot be refused.
  void hold(std::size_t bytes) { held_ += bytes; }
  void unhold(std::size_t bytes);

  // Returns true if the claim is granted at once. Otherwise its on_granted is called later.
  bool request(Claim& claim);
  // Ends the wait or the grant. The claim's held bytes stay held.
  void release(Claim& claim);

  // The connections that were ended for this limit.
  std::atomic<std::size_t> evictions{0};

 private:
  bool try_grant(Claim& claim);
  void grant_to_waiters();

  const std::size_t limit_;
  std::atomic<std::size_t> held_{0};
  std::atomic<std::size_t> granted_{0};
  std::atomic<bool> has_waiters_{false};
  std::mutex mutex_;
  std::list<Claim*> small_waiters_, large_waiters_;  // the oldest first
  bool newest_is_next_ = false;
};

}  // namespace spillway::transports
