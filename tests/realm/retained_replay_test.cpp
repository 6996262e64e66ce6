// A replay of many retained events: its pace, its slices and its order.
#include <map>
#include <random>

#include "support/realm_fixture.hpp"

namespace spillway::realm {
namespace {

using namespace std::chrono_literals;
using test::FakeClient;

struct ReplayRig : test::RealmFixture {
  static constexpr int kTopics = 20;

  // Each of these is a whole portion.
  ReplayRig() {
    for (int number = 0; number < kTopics; ++number) retain(number, 0);
    reader.stalled = true;
  }

  static std::string topic(int number) { return "price." + std::to_string(100 + number); }
  void retain(int number, int version) {
    publisher.publish(topic(number), {number, version, padding}, {{"retain", true}});
  }
  std::uint64_t subscribe() {
    return reader.subscribe("price.", {{"match", "prefix"}, {"get_retained", true}});
  }
  void read_one_portion() {
    reader.catch_up();
    reader.stalled = true;
    clock.advance(1ms);
  }
  void read_all() {
    reader.catch_up();
    clock.advance(100ms);
  }

  const std::string padding = std::string(RetainedReplays::kPortionBytes, 'x');
  FakeClient& publisher = join();
  FakeClient& reader = join();
};

TEST_CASE_FIXTURE(ReplayRig, "retained events are sent no faster than the subscriber reads") {
  subscribe();
  clock.advance(1min);
  for (int number = 0; number < kTopics; ++number) {
    CHECK(reader.inbox.size() == 1);
    CHECK(reader.next_event_args()[0] == number);
    read_one_portion();
  }
  CHECK(reader.received_nothing());
}

TEST_CASE_FIXTURE(ReplayRig, "subscribers share a large retained event while one still holds it") {
  subscribe();
  FakeClient& second = join();
  second.stalled = true;
  second.subscribe("price.1", {{"match", "prefix"}, {"get_retained", true}});
  REQUIRE(second.inbox.front()->has_base());
  CHECK(second.inbox.front()->base() == reader.inbox.front());
  const Value first = reader.next();
  Value other = second.next();
  CHECK(std::exchange(other[1], first[1]) != first[1]);
  CHECK((other == first));

  clock.advance(2s);
  FakeClient& later = join();
  later.subscribe("price.100", {{"match", "prefix"}, {"get_retained", true}});
  CHECK_FALSE(later.inbox.front()->has_base());
}

TEST_CASE_FIXTURE(ReplayRig, "a later request is answered after the last retained event") {
  subscribe();
  reader.publish("other", {}, {{"acknowledge", true}});
  CHECK(reader.paused);
  SUBCASE("when the client reads") { read_all(); }
  SUBCASE("when it reads nothing, as it may be waiting to send") {
    clock.advance(RetainedReplays::kPatience - 1ms);
    CHECK(reader.inbox.size() == 1);
    realm.on_congested(reader.id, true);
    clock.advance(1min);
    CHECK(reader.inbox.size() == 1);
    realm.on_congested(reader.id, false);
    clock.advance(2s);
  }
  for (int number = 0; number < kTopics; ++number) CHECK(reader.next_event_args()[0] == number);
  CHECK(reader.next()[0] == 17);
  CHECK_FALSE(reader.paused);
}

TEST_CASE_FIXTURE(ReplayRig, "a replay ends with its subscription or its session") {
  const SubscriptionId subscription{subscribe()};
  reader.next();
  SUBCASE("revoked") {
    realm.broker().revoke(*realm.find(reader.id), subscription, error::kNotAuthorized);
    CHECK(reader.subscribe("other") != 0);
  }
  SUBCASE("disconnected") { reader.disconnect(); }
  publisher.publish(topic(5));
  read_all();
  CHECK(reader.received_nothing());
}

TEST_CASE_FIXTURE(ReplayRig,
                  "amid live events, each topic's retained event comes first, and once") {
  std::mt19937 random(1);
  std::map<int, std::vector<int>> expected;
  for (int number = 0; number < kTopics; ++number) expected[number] = {0};
  subscribe();
  for (int version = 1; version < 40; ++version) {
    const auto number = static_cast<int>(random() % (kTopics + 5));
    expected[number].push_back(version);
    random() % 2 == 0 ? retain(number, version)
                      : publisher.publish(topic(number), {number, version});
    if (version % 5 == 0) read_one_portion();
  }
  read_all();
  std::map<int, std::vector<int>> received;
  while (!reader.received_nothing()) {
    const Value args = reader.next_event_args();
    received[args[0]].push_back(args[1]);
  }
  CHECK((received == expected));
}

TEST_CASE_FIXTURE(test::RealmFixture, "a search of many retained topics lets others go first") {
  FakeClient& publisher = join();
  for (int number = 0; number < 3000; ++number) {
    publisher.publish("a" + std::to_string(number) + ".b", {number}, {{"retain", true}});
  }
  publisher.publish("z.found", {"last"}, {{"retain", true}});
  FakeClient& reader = join();
  reader.subscribe(".found", {{"match", "wildcard"}, {"get_retained", true}});
  CHECK(reader.received_nothing());
  clock.advance(1ms);
  CHECK(reader.next_event_args() == Value{"last"});
}

}  // namespace
}  // namespace spillway::realm
