// Runs the host's slow-client callback on a thread of its own, where it can block or throw without
// harm to routing. Any thread may call notify().
#pragma once

#include <functional>
#include <memory>
#include <spillway/slow_client.hpp>
#include <thread>

#include "transports/event_loop.hpp"

namespace spillway::router {

class HostNotifier {
 public:
  using Callback = std::function<void(const SlowClientEvent&)>;

  explicit HostNotifier(Callback callback);
  HostNotifier(const HostNotifier&) = delete;
  HostNotifier& operator=(const HostNotifier&) = delete;
  // Waits until the callback has had every event, unless it is the callback that destroys it.
  ~HostNotifier();

  void notify(SlowClientEvent event);

 private:
  struct Shared {
    Callback callback;
    transports::EventLoop loop;
  };

  std::shared_ptr<Shared> shared_;
  std::thread thread_;
};

}  // namespace spillway::router
