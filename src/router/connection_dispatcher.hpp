// Assigns each new connection to a realm and a worker thread. Any thread may call it.
#pragma once

#include <atomic>
#include <chrono>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "router/connection_tracker.hpp"
#include "router/hosted_realm.hpp"
#include "transports/transport.hpp"

namespace spillway::router {

using Realms = std::map<std::string, HostedRealm*, std::less<>>;
// The realm that a HELLO names, or why it is refused.
using Destination = Expected<HostedRealm*, realm::WampError>;

class ConnectionDispatcher {
 public:
  ConnectionDispatcher(WorkerPool& pool, ConnectionTracker& tracker, std::size_t spread_after,
                       std::chrono::milliseconds hello_timeout)
      : pool_(pool),
        tracker_(tracker),
        spread_after_(spread_after),
        hello_timeout_(hello_timeout) {}

  // Call this with at least one realm before the first dispatch(). Each realm must outlive the last
  // dispatched connection.
  void set_realms(Realms realms);
  Realms realms();

  // The thread that will handle a connection's first message.
  Worker& owner_of(const Destination& destination) {
    return destination ? (*destination)->owner : *pool_.workers.front();
  }

  // For a socket. `on_handled` is called on that thread, behind the first message.
  void dispatch(std::shared_ptr<transports::PendingConnection> pending,
                const Destination& destination, ConnectionTracker::Guard guard, Task on_handled) {
    assign_worker(std::move(pending), destination, std::move(guard), std::nullopt,
                  std::move(on_handled));
  }

  // For an in-process client. Returns false if the router is shutting down.
  bool dispatch(std::unique_ptr<transports::PendingConnection> pending, std::string_view realm_name,
                const std::optional<SlowClientPolicy>& host_policy);

  // An empty name selects the realm if there is only one.
  Destination find_realm(std::string_view name);
  std::chrono::milliseconds hello_timeout() const { return hello_timeout_; }

 private:
  void assign_worker(std::shared_ptr<transports::PendingConnection> pending,
                     const Destination& destination, ConnectionTracker::Guard guard,
                     const std::optional<SlowClientPolicy>& host_policy, Task on_handled);
  Worker& choose_worker(HostedRealm& hosted);

  WorkerPool& pool_;
  std::mutex realms_mutex_;
  Realms realms_;
  ConnectionTracker& tracker_;
  const std::size_t spread_after_;
  const std::chrono::milliseconds hello_timeout_;
  std::atomic<std::size_t> spread_count_{0};
};

}  // namespace spillway::router
