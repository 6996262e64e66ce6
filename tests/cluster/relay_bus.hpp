// Passes everything on to a real bus. A test overrides what is to go wrong.
#pragma once

#include "cluster/bus.hpp"

namespace spillway::cluster {

class RelayBus : public Bus {
 public:
  explicit RelayBus(Bus& to) : real(to) {}

  std::optional<Trouble> trouble() const override { return real.trouble(); }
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
               Duration timeout, Answer answer) override {
    real.request(subject, data, headers, timeout, std::move(answer));
  }
  bool flush(const std::function<bool()>& done, Duration patience) override {
    return real.flush(done, patience);
  }

  Bus& real;
};

}  // namespace spillway::cluster
