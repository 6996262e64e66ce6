// A test fixture for slow-client scenarios. Owned by the test's thread.
#pragma once

#include <optional>
#include <utility>

#include "support/suite.hpp"

namespace spillway::test {

inline constexpr int kTopics = 4;

// A subscriber that is stuck in its first event, a publisher of numbered events, and an admin.
class StalledSubscriber {
 public:
  struct Received {
    int number = 0;  // of an event
    std::optional<Gap> gap;
  };

  explicit StalledSubscriber(RouterRig& rig, std::optional<SlowClientPolicy> policy = {})
      : admin(rig.connect()),
        publisher(rig.connect()),
        subscriber(rig.connect({.slow_client = policy, .on_end = ends.sink()})) {
    admin.subscribe("spillway.session.on_slow", first_argument_into(slow));
    admin.subscribe("spillway.session.on_recovered", first_argument_into(recovered));
    admin.subscribe("spillway.session.on_evicted", first_argument_into(evicted));
    subscriber.on_gap([this](const Gap& gap) { received.add({.gap = gap}); });
    const auto handler = [this](const Event& event) {
      latch.pass();
      received.add({.number = event.args()[0]});
    };
    subscriber.subscribe("feed.", handler, {.match = Match::prefix});
    publish(1);
    latch.wait_for_arrival();
  }
  StalledSubscriber(const StalledSubscriber&) = delete;
  StalledSubscriber& operator=(const StalledSubscriber&) = delete;
  ~StalledSubscriber() { latch.open(); }

  // One at a time, so that only the stall can build a backlog.
  void publish(int count) {
    static const std::string kFilling(std::size_t{32} << 10, 'x');
    for (; count > 0; --count, ++published) {
      publish_acknowledged(publisher, "feed." + std::to_string(published % kTopics),
                           {published, kFilling});
    }
  }

  // Publishes until `enough`, because buffer sizes depend on the transport and the machine.
  void publish_until(const std::function<bool()>& enough) {
    while (!enough()) {
      REQUIRE(published < 4000);
      publish(4);
    }
  }

  Value backlog() {
    return admin.call("spillway.session.backlog", subscriber.session_id()).value();
  }

  void publish_until_backlog(const char* key, std::uint64_t least) {
    publish_until([&] { return backlog()[key] >= least; });
  }

  void resume() {
    latch.open();
    catch_up(subscriber);
  }

  std::vector<int> numbers() const {
    std::vector<int> numbers;
    for (const Received& item : received.items()) {
      if (!item.gap) numbers.push_back(item.number);
    }
    return numbers;
  }

  // Checks each gap notice, and returns their sum.
  std::uint64_t dropped_for(const std::string& reason) const {
    std::uint64_t dropped = 0;
    for (const Received& item : received.items()) {
      if (!item.gap) continue;
      CHECK(item.gap->reason == reason);
      CHECK(item.gap->topic == "feed.");
      dropped += item.gap->dropped.value_or(0);
    }
    return dropped;
  }

  // Whether each gap notice is exactly where its events are missing.
  bool gaps_are_in_place() const {
    std::uint64_t next = 0;
    for (const Received& item : received.items()) {
      if (!item.gap && std::cmp_not_equal(item.number, next)) return false;
      next += item.gap ? item.gap->dropped.value_or(0) : 1;
    }
    return std::cmp_equal(next, published);
  }

  Latch latch;
  Collector<Received> received;
  Collector<SessionEnd> ends;
  Collector<Value> slow;
  Collector<Value> recovered;
  Collector<Value> evicted;
  int published = 0;
  Client admin;
  Client publisher;
  Client subscriber;
};

}  // namespace spillway::test
