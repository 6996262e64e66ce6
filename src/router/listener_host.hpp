// A router's listeners and HTTP routes, and the way from a finished handshake to a routing thread.
// They have an event loop to themselves, so that no handshake holds up a realm. Owned by that
// loop's thread, or by its creator until the loop runs.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/throttled_log.hpp"
#include "bridge/shared_state.hpp"
#include "router/arrival_queue.hpp"
#include "router/http_routes.hpp"
#include "wamp/codec/decoder.hpp"

namespace spillway::router {

class ListenerHost {
 public:
  // All of these must stay alive while the event loops run.
  struct Dependencies {
    transports::EventLoop& loop;
    const policy::Limits& limits;
    transports::ConnectionCounts& connections;
    policy::LoginBudget& login_budget;
    ConnectionTracker& tracker;
    ConnectionDispatcher& dispatcher;
    BacklogStorage& storage;
    const transports::InputBudget& input_budget;
    bool is_clustered;
  };

  // Throws std::runtime_error if it cannot listen.
  ListenerHost(const Dependencies& dependencies,
               const std::vector<transports::ListenerSettings>& settings);

  // With the ports that were bound. Call it before drain().
  std::vector<std::string> urls() const;
  // Takes the new settings of each listener in turn, or null to leave it as it is.
  void reconfigure(const std::vector<const transports::ListenerSettings*>& settings);
  // Accepts no more sessions, but still serves the HTTP routes.
  void drain();
  void close() { listeners_.clear(); }

 private:
  Destination destination_of(const transports::PendingConnection& pending);
  void on_connection(const std::shared_ptr<transports::PendingConnection>& pending,
                     std::size_t bytes);
  void on_bridge_request(transports::HttpSocket socket);
  void send_to_owner(const std::shared_ptr<transports::PendingConnection>& pending,
                     std::size_t bytes, const ConnectionTracker::Guard& guard);
  void evict(transports::PendingConnection& pending);

  ConnectionTracker& tracker_;
  ConnectionDispatcher& dispatcher_;
  transports::ListenerGroup group_;
  wamp::Decoder decoder_;
  HttpRoutes routes_;
  bridge::SharedState bridge_;  // the routing threads use it too
  ThrottledLog evictions_;
  ArrivalQueue to_decode_{group_.memory};  // on this thread, to find the realm
  std::map<const Worker*, ArrivalQueue> to_route_;
  // An entry is null once drain() has closed that listener.
  std::vector<std::unique_ptr<transports::Listener>> listeners_;
};

}  // namespace spillway::router
