// How much of large frames one thread writes at a stretch. Copying one large event to thousands of
// sockets takes seconds, so the outboxes that come too late wait in line while the thread serves
// others. Owned by one I/O thread.
#pragma once

#include <boost/intrusive/list.hpp>
#include <cstdint>
#include <functional>

#include "base/timers.hpp"

namespace spillway::policy {

class WriteQuota {
 public:
  static constexpr std::uint64_t kBytesPerTurn = std::uint64_t{16} << 20;

  // Destroying it leaves the line.
  struct Waiter : boost::intrusive::list_base_hook<
                      boost::intrusive::link_mode<boost::intrusive::auto_unlink>> {
    std::uint64_t bytes = 0;
    std::function<void()> on_granted;  // must not call back
  };

  explicit WriteQuota(Timers& timers) : next_turn_(timers, [this] { renew(); }) {}

  // Returns false if the caller must wait.
  bool try_spend(std::uint64_t bytes) {
    if (spent_ >= kBytesPerTurn) return false;
    spent_ += bytes;
    // Not zero, so that the loop polls its sockets first.
    if (spent_ >= kBytesPerTurn) next_turn_.start(std::chrono::microseconds(1));
    return true;
  }

  // Only after try_spend() has failed.
  void wait(Waiter& waiter) { waiters_.push_back(waiter); }

 private:
  void renew() {
    spent_ = 0;
    while (!waiters_.empty() && try_spend(waiters_.front().bytes)) {
      Waiter& first = waiters_.front();
      waiters_.pop_front();
      first.on_granted();
    }
  }

  std::uint64_t spent_ = 0;
  boost::intrusive::list<Waiter, boost::intrusive::constant_time_size<false>> waiters_;
  Timer next_turn_;
};

}  // namespace spillway::policy
