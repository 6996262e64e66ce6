// Serves /healthz, /readyz, /metrics and /console. Owned by the listeners' thread. It queries each
// realm asynchronously, on that realm's thread.
#pragma once

#include <chrono>
#include <memory>
#include <vector>

#include "router/backlog_storage.hpp"
#include "router/connection_dispatcher.hpp"
#include "router/shared_query.hpp"
#include "transports/listener.hpp"
#include "transports/listener_group.hpp"

namespace spillway::router {

class HttpRoutes {
 public:
  // All of these must stay alive while the event loops run.
  struct Dependencies {
    const transports::ListenerGroup& listeners;
    ConnectionDispatcher& dispatcher;
    BacklogStorage& storage;
    const transports::InputBudget& input_budget;
  };

  explicit HttpRoutes(const Dependencies& dependencies) : dependencies_(dependencies) {}

  // Implements Listener::OnRequest.
  bool handle_request(const transports::HttpRequest& request,
                      const transports::EnabledRoutes& routes,
                      const transports::HttpResponder& respond);

  // Makes /readyz report that the router is shutting down.
  void drain() { draining_ = true; }

 private:
  void respond_readyz(const transports::HttpResponder& respond);
  void respond_metrics(const transports::HttpResponder& respond);
  meta::Metrics router_metrics() const;
  void add_listener_metrics(meta::Metrics& metrics) const;

  Dependencies dependencies_;
  const std::chrono::system_clock::time_point started_ = std::chrono::system_clock::now();
  bool draining_ = false;
  SharedQuery readyz_{dependencies_.listeners.loop.timers(),
                      std::bind_front(&HttpRoutes::respond_readyz, this)};
  SharedQuery metrics_{dependencies_.listeners.loop.timers(),
                       std::bind_front(&HttpRoutes::respond_metrics, this)};
};

}  // namespace spillway::router
