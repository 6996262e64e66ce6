// What all the listeners of one router share. Owned by their thread.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>

#include "policy/limits.hpp"
#include "policy/login_budget.hpp"
#include "transports/connection_slot.hpp"
#include "transports/io/event_loop.hpp"
#include "transports/tls/handshake_queue.hpp"
#include "transports/websocket/deflate_cache.hpp"

namespace spillway::transports {

// The sockets that were turned away before their first message: in all, and at some of the limits.
struct Refusals {
  std::uint64_t total = 0;
  std::uint64_t max_connections = 0;
  std::uint64_t max_connections_per_address = 0;
  std::uint64_t max_login_message = 0;
  std::uint64_t tls_handshakes = 0;
};

struct ListenerGroup {
  // `counts` must outlive every connection, and the other arguments the group.
  ListenerGroup(EventLoop& event_loop, const policy::Limits& router_limits,
                ConnectionCounts& counts, policy::LoginBudget& budget)
      : loop(event_loop),
        limits(router_limits),
        connections(counts),
        memory{budget, std::bind_front(&EventLoop::post, &event_loop)},
        tls_handshakes(event_loop.timers(), router_limits.hello_timeout / 4) {}

  // It exists while any connection holds it.
  const std::shared_ptr<DeflateCache>& deflate_cache() {
    if (!deflate_cache_) {
      deflate_cache_ = std::make_shared<DeflateCache>();
      aging_.start(kAgingInterval);
    }
    return deflate_cache_;
  }

  EventLoop& loop;
  const policy::Limits& limits;
  ConnectionCounts& connections;
  const policy::LoginBudget::Account memory;
  TlsHandshakeQueue tls_handshakes;
  Refusals refusals;

 private:
  static constexpr std::chrono::seconds kAgingInterval{1};

  void age_deflate_cache() {
    if (deflate_cache_.use_count() == 1) return deflate_cache_.reset();
    deflate_cache_->age();
    aging_.start(kAgingInterval);
  }

  std::shared_ptr<DeflateCache> deflate_cache_;
  Timer aging_{loop.timers(), [this] { age_deflate_cache(); }};
};

}  // namespace spillway::transports
