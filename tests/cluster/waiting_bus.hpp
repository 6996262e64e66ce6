// A bus without a server. It keeps the latest request for the test to answer.
#pragma once

#include <doctest/doctest.h>

#include <spillway/value.hpp>
#include <utility>

#include "cluster/bus.hpp"

namespace spillway::cluster {

struct WaitingBus : Bus {
  std::optional<ClusterError> error() const override { return {}; }
  std::uint64_t connections() const override { return connection; }
  std::size_t max_payload() const override { return 1024; }
  std::string new_inbox() override { return "inbox"; }
  void publish(const std::string& /*subject*/, std::string_view /*data*/,
               const std::string& /*reply*/) override {}
  std::unique_ptr<Subscription> subscribe(const std::string& /*subject*/,
                                          Handler /*handler*/) override {
    return nullptr;
  }
  void request(const std::string& subject, std::string_view /*data*/, const Headers& /*headers*/,
               Duration /*timeout*/, Callback callback) override {
    asked += subject + " ";
    waiting = std::move(callback);
  }
  bool flush(const std::function<bool()>& done, Duration /*timeout*/) override { return done(); }

  void answer_with(const Value& reply) {
    const std::string text = reply.dump();
    const BusMessage message{.data = text};
    REQUIRE(bool(waiting));
    std::exchange(waiting, nullptr)(&message);
  }

  Callback waiting;
  std::string asked;  // the subjects, each followed by a space
  std::uint64_t connection = 1;
};

}  // namespace spillway::cluster
