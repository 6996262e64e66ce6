// /healthz, /readyz, /metrics and /console. It belongs to the listeners' thread, and asks each
// realm on that realm's own, without waiting for it.
#pragma once

#include <chrono>
#include <memory>
#include <vector>

#include "router/overflow.hpp"
#include "router/reception.hpp"
#include "transports/listener.hpp"

namespace spillway::router {

// One is null once a shutdown has closed it.
using Listeners = std::vector<std::unique_ptr<transports::Listener>>;

class HttpRoutes {
 public:
  // All of these must last for as long as the loops run.
  struct Parts {
    transports::EventLoop& loop;
    Reception& reception;
    Overflow& overflow;
    const Listeners& listeners;
    const transports::ConnectionCount& connections;
    const policy::Limits& limits;
  };

  explicit HttpRoutes(const Parts& parts) : parts_(parts) {}

  // As Listener::OnRequest.
  bool answer(const transports::HttpRequest& request, const transports::Routes& routes,
              const transports::HttpResponder& respond);

  // The router is shutting down.
  void drain() { draining_ = true; }

 private:
  void answer_readiness(const transports::HttpResponder& respond);
  void answer_scrape(const transports::HttpResponder& respond);
  meta::Metrics router_metrics() const;

  Parts parts_;
  const std::chrono::system_clock::time_point started_ = std::chrono::system_clock::now();
  bool draining_ = false;
};

}  // namespace spillway::router
