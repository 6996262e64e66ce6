#include "router/host_notifier.hpp"

#include "policy/log.hpp"

namespace spillway::router {

HostNotifier::HostNotifier(Callback callback) : shared_(std::make_shared<Shared>()) {
  shared_->callback = std::move(callback);
  thread_ = std::thread([shared = shared_] { shared->loop.run(); });
}

HostNotifier::~HostNotifier() {
  if (thread_.get_id() == std::this_thread::get_id()) {
    shared_->loop.stop();
    thread_.detach();
    return;
  }
  shared_->loop.post([&loop = shared_->loop] { loop.stop(); });
  thread_.join();
}

void HostNotifier::notify(SlowClientEvent event) {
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

}  // namespace spillway::router
