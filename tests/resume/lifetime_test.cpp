// When a state is kept, when it ends, and what its client and the others then see.
#include "resume/rig.hpp"

namespace spillway::test {
namespace {

using namespace std::chrono_literals;

Seen notices_on_return(ResumeRig& rig, const Value& extra = {{"resume", kId}}) {
  FakeClient& client = rig.login(extra);
  CHECK_FALSE(has_resumed(client));
  subscribe_to_gaps(client);
  return rig.read(client);
}

const Seen kExpired{"expired null null"};

}  // namespace

TEST_CASE_FIXTURE(ResumeRig, "a parked client is no session, but its topic stays subscribed") {
  FakeClient& monitor = login({});
  FakeClient& client = resumable();
  const auto subscription = client.subscribe("a");
  monitor.subscribe("wamp.", {{"match", "prefix"}});
  const auto meta_events = [&] {
    Seen topics;
    while (!monitor.received_nothing()) topics.push_back(monitor.next()[3]["topic"]);
    return topics;
  };

  client.disconnect();
  CHECK(meta_events() == Seen{"wamp.subscription.on_unsubscribe", "wamp.session.on_leave"});
  CHECK(monitor.call("wamp.session.count") == 1);
  CHECK(monitor.call("wamp.subscription.lookup", {"a"}) == subscription);
  CHECK(monitor.call("wamp.subscription.list_subscribers", {subscription}).empty());
  advance(2min - 1ms);
  CHECK(monitor.call("spillway.session.parked").at(0)["parked_ms"] == 119'999);
  advance(1ms);
  CHECK(meta_events() == Seen{"wamp.subscription.on_delete"});
  CHECK(clock.timers.next_deadline() == Instant::max());
}

TEST_CASE_FIXTURE(ResumeRig, "an expired state is remembered for an hour") {
  resumable().disconnect();
  advance(2min);
  SUBCASE("within it") {
    advance(59min);
    CHECK(notices_on_return(*this) == kExpired);
  }
  SUBCASE("past it") {
    advance(61min);
    CHECK(notices_on_return(*this).empty());
  }
  SUBCASE("past it, with resume_after") {
    advance(61min);
    CHECK(notices_on_return(*this, {{"resume", kId}, {"resume_after", 7}}) == kExpired);
  }
}

TEST_CASE_FIXTURE(ResumeRig, "GOODBYE, a kill and an eviction end a state for good") {
  FakeClient& admin = login({});
  FakeClient& client = resumable({{"slow_client", {{"policy", "disconnect"}, {"max_events", 1}}}});
  client.subscribe("a");
  const auto flood = [&] {
    for (const char* name : {"1", "2"}) admin.publish("a", {name});
  };
  Seen expected = kExpired;
  SUBCASE("GOODBYE") {
    client.send_json(R"([6, {}, "wamp.close.normal"])");
    expected.clear();
  }
  SUBCASE("a kill") { admin.call("wamp.session.kill", {client.id}); }
  SUBCASE("a kill with the reason of a GOODBYE's answer") {
    admin.call("wamp.session.kill", {client.id, "wamp.close.goodbye_and_out"});
  }
  SUBCASE("a kill while parked") {
    client.disconnect();
    CHECK(admin.call("wamp.session.kill_all") == 0);
  }
  SUBCASE("an eviction") {
    client.stalled = true;
    realm.on_backlog(client.id);
    flood();
    CHECK(client.close_request.value().reason == "spillway.close.slow_client");
    CHECK(client.close_request.value().dropped == 2);
  }
  SUBCASE("an eviction while parked") {
    client.disconnect();
    flood();
  }
  CHECK(registry.keys().empty());
  CHECK(realm.broker().subscriptions().empty());
  CHECK(notices_on_return(*this) == expected);
}

TEST_CASE_FIXTURE(ResumeRig,
                  "a testament of scope destroyed waits for the state's end, and comes once") {
  FakeClient& watcher = login({});
  watcher.subscribe("will");
  FakeClient& client = resumable();
  client.call("wamp.session.add_testament", {"will", {"detached"}}, {{"scope", "detached"}});
  client.call("wamp.session.add_testament", {"will", {"destroyed"}});
  client.disconnect();
  CHECK(read(watcher) == Seen{"detached"});

  Seen expected{"destroyed"};
  SUBCASE("the client stays away") {}
  SUBCASE("it resumes, and leaves again") { resumable().disconnect(); }
  SUBCASE("it resumes, and adds its testament again") {
    FakeClient& again = resumable();
    again.call("wamp.session.add_testament", {"will", {"again"}});
    again.disconnect();
    expected = {"again"};
  }
  CHECK(read(watcher).empty());
  advance(2min);
  CHECK(read(watcher) == expected);
}

TEST_CASE("past max_sessions the oldest parked state goes, and no live one") {
  ResumeRig rig({.settings = {.max_sessions = 2}});
  FakeClient& live = rig.resumable();
  for (const char* name : {"1", "2", "3"}) {
    rig.login({{"resume", kId + name}}).disconnect();
    rig.advance(1s);
  }
  CHECK(rig.registry.parked().size() == 2);
  CHECK_FALSE(live.close_request);
  CHECK(notices_on_return(rig, {{"resume", kId + "1"}}) == kExpired);
  CHECK(has_resumed(rig.login({{"resume", kId + "2"}})));
}

TEST_CASE_FIXTURE(ResumeRig, "reconnecting does not lift max_subscriptions") {
  limits.max_subscriptions = 2;
  for (const char* topic : {"a", "b", "c"}) {
    FakeClient& client = resumable();
    client.subscribe(topic);
    client.disconnect();
  }
  CHECK(realm.broker().subscriptions().size() == 1);
  FakeClient& client = resumable();
  subscribe_to_gaps(client);
  Seen notices = read(client);
  std::ranges::sort(notices);
  CHECK(notices == Seen{R"(not_resubscribed "a" null)", R"(not_resubscribed "b" null)"});
}

TEST_CASE("one event for many parked clients takes none of the memory that cannot spill") {
  ResumeRig rig({.memory = 1 << 20});
  for (int count = 0; count < 100; ++count) {
    FakeClient& client = rig.login({{"resume", kId + std::to_string(count)}});
    client.subscribe("a");
    client.disconnect();
  }
  const std::uint64_t before = rig.registry.context().memory.bytes();
  rig.login({}).publish("a", {"for all"});
  CHECK(rig.totals.queued_events == 100);
  CHECK(rig.registry.context().memory.bytes() == before);
}

TEST_CASE("without a disk, a parked backlog goes before a larger live one") {
  ResumeRig rig({.memory = 200 << 10, .spills = false});
  FakeClient& publisher = rig.login({});
  FakeClient& away = rig.resumable();
  away.subscribe("away");
  away.disconnect();
  FakeClient& live = rig.login({{"resume", kId + "live"}});
  live.subscribe("live");
  live.stalled = true;
  rig.realm.on_backlog(live.id);

  publisher.publish("away", {std::string(80 << 10, 'x')});
  publisher.publish("live", {std::string(130 << 10, 'x')});
  rig.advance(200ms);
  CHECK(notices_on_return(rig) == kExpired);
  live.catch_up();
  CHECK(rig.read(live).size() == 1);
  CHECK_FALSE(live.close_request);
}

TEST_CASE("clients that never answer a checkpoint hold a bounded amount, and lose nothing") {
  constexpr std::uint64_t kMemory = 1 << 20;
  ResumeRig rig({.memory = kMemory});
  FakeClient& publisher = rig.login({});
  std::vector<FakeClient*> mute;
  for (const std::string topic : {"a", "b", "c", "d"}) {
    mute.push_back(&rig.login({{"resume", kId + topic}}));
    mute.back()->subscribe(topic);
    for (int count = 0; count < 50; ++count) publisher.publish(topic, {std::string(16 << 10, 'x')});
  }
  CHECK(rig.registry.context().memory.bytes() < kMemory / 2 + mute.size() * (34 << 10));
  CHECK(rig.budget.used() < kMemory * 3 / 2);
  for (FakeClient* client : mute) CHECK(rig.read(*client).size() == 50);
  rig.advance(1s);
  for (FakeClient* client : mute) rig.read(*client);
  CHECK(rig.budget.used() == 0);
}

TEST_CASE("parked state that cannot spill has a total bound, and the largest goes first") {
  ResumeRig rig({.memory = 1 << 20});
  FakeClient& publisher = rig.login({});
  rig.resumable().disconnect();
  for (int count = 0; count < 12; ++count) {
    FakeClient& client = rig.login({{"resume", kId + std::to_string(count)}});
    client.subscribe(std::to_string(count));
    publisher.publish(std::to_string(count), {std::string(1 << 20, 'x')});
    client.disconnect();
  }
  CHECK(rig.registry.context().memory.bytes() <= 8 << 20);
  CHECK(rig.registry.counters().expired.at(resume::Ending::budget) == 5);
  CHECK(has_resumed(rig.resumable()));
}

TEST_CASE_FIXTURE(ResumeRig,
                  "at shutdown only a client that may resume is left without a message") {
  FakeClient& plain = login({});
  FakeClient& joined = resumable();
  FakeClient& early = connect({"websocket", "test", Serializer::json});
  realm.shut_down();
  CHECK_FALSE(plain.close_request.value().omits_message);
  CHECK(joined.close_request.value().omits_message);
  CHECK(registry.parked().size() == 1);
  early.send_message({1, "realm1", {{"roles", Value::object()}, {"authextra", {{"resume", kId}}}}});
  CHECK(early.close_request.value().omits_message);
  CHECK_FALSE(login({}).close_request.value().omits_message);
}

TEST_CASE("a window of zero turns resuming off") {
  ResumeRig rig({.settings = {.window = 0s}});
  FakeClient& client = rig.resumable();
  CHECK_FALSE(client.welcome[2].contains("authextra"));
  client.disconnect();
  CHECK(rig.registry.keys().empty());
}

}  // namespace spillway::test
