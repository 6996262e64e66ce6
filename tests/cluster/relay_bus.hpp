// Forwards every call to a real bus. A test overrides the methods that should fail.
#pragma once

#include "cluster/bus.hpp"

namespace spillway::cluster {

class RelayBus : public Bus {
 public:
  explicit RelayBus(Bus& to) : real(to) {}

  std::optional<ClusterError> error() const override { return real.error(); }
  std::uint64_t connections() const override { return real.connections(); }
  std::size_t max_payload() const override { return real.max_payload(); }
  std::string new_inbox() override { return real.new_inbox(); }
  void publish(const std::string& subject, std::string_view data,
               const std::string& reply) override {
    real.publish(subject, data, reply);
  }
  std::unique_ptr<Subscription> subscribe(const std::string& subject, Handler handler) override {
    return real.subscribe(subject, std::move(handler));
  }
  void request(const std::string& subject, std::string_view data, const Headers& headers,
               Duration timeout, Callback callback) override {
    real.request(subject, data, headers, timeout, std::move(callback));
  }
  bool flush(const std::function<bool()>& done, Duration timeout) override {
    return real.flush(done, timeout);
  }

  Bus& real;
};

}  // namespace spillway::cluster
