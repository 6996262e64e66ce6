#include "support/realm_fixture.hpp"

namespace spillway::test {
namespace {

constexpr std::string_view kSubscriber = R"({"roles": {"subscriber": {}}})";

TEST_CASE_FIXTURE(RealmFixture, "subscribers of a topic share its id and one encoded event") {
  auto &first = join(), &second = join(), &publisher = join();
  const auto subscription = first.subscribe("a.b");
  CHECK(second.subscribe("a.b") == subscription);
  publisher.send_json(R"([16, 1, {}, "a.b", [1], {"k": 2}])");

  CHECK(first.inbox.front() == second.inbox.front());
  const Value event = first.next();
  CHECK(event == Value{36, subscription, event[2], Value::object(), {1}, {{"k", 2}}});
  CHECK(publisher.received_nothing());
}

TEST_CASE_FIXTURE(RealmFixture, "subscribing twice gives the same id and one event") {
  auto& client = join();
  CHECK(client.subscribe("a") == client.subscribe("a"));
  join().publish("a");
  CHECK(client.inbox.size() == 1);
}

TEST_CASE_FIXTURE(RealmFixture, "a publisher gets its own event only with exclude_me false") {
  auto& client = join();
  client.subscribe("a");
  client.publish("a", {1});
  CHECK(client.received_nothing());
  client.publish("a", {2}, {{"exclude_me", false}, {"acknowledge", true}});
  const Value event = client.next();
  CHECK(client.next() == Value{17, client.last_request, event[2]});
}

TEST_CASE_FIXTURE(RealmFixture, "each matching pattern gets the event, with its topic") {
  auto& client = join();
  client.subscribe("a.", {{"match", "prefix"}});
  client.subscribe("a..c", {{"match", "wildcard"}});
  client.subscribe("a..d", {{"match", "wildcard"}});
  join().publish("a.b.c");
  const Value by_prefix = client.next();
  const Value by_wildcard = client.next();
  CHECK(by_prefix[3] == json(R"({"topic": "a.b.c"})"));
  CHECK(by_prefix[2] == by_wildcard[2]);
  CHECK(client.received_nothing());
}

TEST_CASE_FIXTURE(RealmFixture, "the others stay subscribed as subscribers leave in any order") {
  std::vector<FakeClient*> subscribers;
  std::uint64_t subscription = 0;
  while (subscribers.size() < 4) subscription = subscribers.emplace_back(&join())->subscribe("a");
  CHECK(subscribers[0]->ask(34, subscription)[0] == 35);
  subscribers[3]->disconnect();
  join().publish("a");
  for (const std::size_t index : {0U, 1U, 2U, 3U}) {
    CHECK(subscribers[index]->inbox.size() == (index == 1 || index == 2 ? 1 : 0));
  }
  CHECK(subscribers[0]->ask(34, subscription)[4] == "wamp.error.no_such_subscription");
}

TEST_CASE_FIXTURE(RealmFixture, "a bad or reserved URI is refused, and the session goes on") {
  auto& client = join();
  const Value acknowledge{{"acknowledge", true}};
  for (const char* topic : {"a..b", "a b", "", "wamp.session.on_join", "spillway.x"}) {
    CHECK(client.ask(16, acknowledge, topic)[4] == "wamp.error.invalid_uri");
  }
  CHECK(client.ask(32, Value::object(), "a.")[4] == "wamp.error.invalid_uri");
  CHECK(client.ask(32, Value{{"match", "regex"}}, "a")[4] == "wamp.error.invalid_argument");
  CHECK(client.ask(16, acknowledge, "wampum.A-b")[0] == 17);
}

TEST_CASE_FIXTURE(RealmFixture, "subscriptions past the limit are refused") {
  limits.max_subscriptions = 1;
  auto& client = join();
  client.subscribe("a");
  CHECK(client.ask(32, Value::object(), "b")[4] == "spillway.error.limit_exceeded");
  client.subscribe("a");
}

TEST_CASE_FIXTURE(RealmFixture, "an event past a recipient's size limit is lost only to it") {
  auto& small = join(kSubscriber, {"rawsocket", "test", Serializer::json, 512});
  auto& large = join();
  small.subscribe("a");
  large.subscribe("a");
  join().publish("a", {std::string(600, 'x')});
  CHECK(small.inbox.front()->kind() == FrameKind::too_large);
  CHECK(small.inbox.front()->label().pattern == "a");
  CHECK(large.next_event_args()[0] == std::string(600, 'x'));
}

TEST_CASE_FIXTURE(RealmFixture, "only publishers that feed a congested backlog are throttled") {
  auto &stalled = join(), &feeder = join(), &bystander = join();
  stalled.subscribe("a");
  realm.on_congested(stalled.id, true);
  feeder.publish("a");
  feeder.publish("a");
  bystander.publish("b");
  CHECK(feeder.paused);
  CHECK_FALSE(bystander.paused);
  CHECK(stalled.inbox.size() == 2);
  CHECK(realm.find(stalled.id)->times_throttled == 1);

  SUBCASE("until the disk catches up") { realm.on_congested(stalled.id, false); }
  SUBCASE("or the backlog's session ends") { stalled.disconnect(); }
  CHECK_FALSE(feeder.paused);
}

}  // namespace
}  // namespace spillway::test
