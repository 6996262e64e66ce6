// Runs the embedding program's slow-client callback on its own thread, where it can block or throw
// without affecting routing. Any thread may call notify().
#pragma once

#include <functional>
#include <memory>
#include <spillway/slow_client.hpp>
#include <thread>

#include "base/log.hpp"
#include "transports/io/event_loop.hpp"

namespace spillway::router {

class SlowClientCallbackRunner {
 public:
  using Callback = std::function<void(const SlowClientEvent&)>;

  explicit SlowClientCallbackRunner(Callback callback) {
    shared_->callback = std::move(callback);
    thread_ = std::thread([shared = shared_] { shared->loop.run(); });
  }
  // Waits until the callback has received every event, unless called from the callback itself.
  ~SlowClientCallbackRunner() {
    if (thread_.get_id() == std::this_thread::get_id()) {
      shared_->loop.stop();
      thread_.detach();
      return;
    }
    shared_->loop.post([&loop = shared_->loop] { loop.stop(); });
    thread_.join();
  }

  void notify(SlowClientEvent event) {
    shared_->loop.post([&callback = shared_->callback, event = std::move(event)] {
      try {
        callback(event);
      } catch (const std::exception& error) {
        spdlog::error("the slow-client callback threw: {}", quote(error.what()));
      } catch (...) {
        spdlog::error("the slow-client callback threw");
      }
    });
  }

 private:
  struct Shared {
    Callback callback;
    transports::EventLoop loop;
  };

  std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
  std::thread thread_;
};

}  // namespace spillway::router
