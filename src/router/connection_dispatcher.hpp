// Assigns each new connection to a realm and a worker thread. Any thread may call dispatch().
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

  // For a socket, whose first message names the realm. `worker` is the calling thread's.
  void dispatch(std::unique_ptr<transports::PendingConnection> pending, Worker& worker);

  // For an in-process client. Returns false if the router is shutting down.
  bool dispatch(std::unique_ptr<transports::PendingConnection> pending, std::string_view realm_name,
                const std::optional<SlowClientPolicy>& host_policy);

  // An empty name selects the realm if there is only one.
  Destination find_realm(std::string_view name);
  std::chrono::milliseconds hello_timeout() const { return hello_timeout_; }

 private:
  // Takes `pending` only if it returns true.
  bool assign_worker(std::unique_ptr<transports::PendingConnection>& pending,
                     const Destination& destination,
                     const std::optional<SlowClientPolicy>& host_policy);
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
