// Paces new connections on their way to one thread, so that their first messages neither pile up
// there nor hold up its other work. The smallest go first. Owned by the listeners' thread.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>

#include "policy/login_budget.hpp"

namespace spillway::router {

class ArrivalQueue {
 public:
  // More is sent only while less than this is on its way, with kMinCost at least for each.
  static constexpr std::size_t kWindow = std::size_t{64} << 10;
  static constexpr std::size_t kMinCost = std::size_t{1} << 10;

  // Gets a function to call, later and on the queue's thread, when the connection has been handled.
  using Send = std::function<void(std::function<void()> on_handled)>;

  explicit ArrivalQueue(const policy::LoginBudget::Account& memory) : memory_(memory) {}

  // Calls either `send`, now or later, or `on_evicted`. `bytes` is the input that it holds.
  void add(std::size_t bytes, const Send& send, std::function<void()> on_evicted) {
    if (in_transit_ < kWindow) return start(bytes, send);
    const Rank rank{std::max(bytes, kMinCost), ++added_};
    const auto evict = [this, rank, on_evicted = std::move(on_evicted)] {
      on_evicted();
      waiting_.erase(rank);
    };
    waiting_.try_emplace(rank, send, memory_, evict).first->second.claim.resize(bytes);
  }

 private:
  using Rank = std::pair<std::size_t, std::uint64_t>;  // the cost, and the order of arrival

  struct Waiting {
    Waiting(Send sender, const policy::LoginBudget::Account& memory, std::function<void()> evict)
        : send(std::move(sender)), claim(memory, std::move(evict)) {}

    Send send;
    policy::LoginBudget::Claim claim;
  };

  void start(std::size_t bytes, const Send& send) {
    const std::size_t cost = std::max(bytes, kMinCost);
    in_transit_ += cost;
    send([this, cost] {
      in_transit_ -= cost;
      while (in_transit_ < kWindow && !waiting_.empty()) {
        const auto next = waiting_.extract(waiting_.begin());
        start(next.key().first, next.mapped().send);
      }
    });
  }

  const policy::LoginBudget::Account& memory_;
  std::map<Rank, Waiting> waiting_;
  std::size_t in_transit_ = 0;
  std::uint64_t added_ = 0;
};

}  // namespace spillway::router
