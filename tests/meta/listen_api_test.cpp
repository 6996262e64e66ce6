// Cases of provider listen that a stock client cannot cause, or cannot time exactly.
#include "meta/listen_api.hpp"

#include "listen/manual_arbiter.hpp"
#include "support/realm_fixture.hpp"

namespace spillway::test {
namespace {

using namespace std::chrono_literals;

std::shared_ptr<Scheduler> least_loaded() {
  return listen::make_scheduler(listen::SchedulerKind::least_loaded, 0);
}

struct OnlyUnder : realm::AccessRights {
  explicit OnlyUnder(std::string allowed) : prefix(std::move(allowed)) {}
  bool allow(realm::Action action, std::string_view uri) const override {
    return action != realm::Action::publish || uri.starts_with(prefix);
  }
  std::string prefix;
};

struct WithListen : RealmFixture {
  WithListen() { meta::add_listen_api(realm.procedures(), coordinator); }

  FakeClient& provider(const Value& options = Value::object(), const char* pattern = "px.") {
    FakeClient& client = join();
    client.subscribe("spillway.listen.on_offer");
    client.subscribe("spillway.listen.on_revoke");
    client.call("spillway.listen.start", {pattern}, options);
    clock.advance(1ms);
    return client;
  }
  static Value notice(FakeClient& client) { return client.next_event_args()[0]; }
  static void accept(FakeClient& client) {
    client.call("spillway.listen.accept", Value::array({notice(client)["offer"]}));
  }
  static void send_accept(FakeClient& client) {
    client.send_message({48, 99, Value::object(), "spillway.listen.accept",
                         Value::array({notice(client)["offer"]})});
  }
  void want(int count) {
    for (int n = 0; n < count; ++n) consumer.subscribe("px." + std::to_string(n));
  }

  ManualArbiter arbiter;
  listen::Coordinator coordinator{realm, {}, least_loaded(), arbiter};
  FakeClient& consumer = join();
};

TEST_CASE_FIXTURE(WithListen, "a publication waits behind its sender's pending accept") {
  arbiter.at_once = false;
  auto& feed = provider();
  want(1);
  send_accept(feed);
  feed.publish("px.0", {7});
  clock.advance(1min);
  CHECK(feed.paused);
  CHECK(consumer.received_nothing());

  SUBCASE("and goes out if the claim wins") {
    arbiter.decide();
    clock.advance(1ms);
    CHECK(consumer.next_event_args() == Value{7});
  }
  SUBCASE("and is fenced if it loses") {
    arbiter.decide(false);
    clock.advance(1ms);
    CHECK(feed.next_error() == "spillway.error.offer_expired");
    CHECK(consumer.received_nothing());
    CHECK(consumer.call("spillway.listen.list")[0]["fenced"] == 1);
  }
  CHECK_FALSE(feed.paused);
}

TEST_CASE_FIXTURE(WithListen, "a listener is offered, and keeps, only what it may publish to") {
  auto& feed = provider();
  const auto rights = std::make_shared<OnlyUnder>("px.1");
  realm.find(feed.id)->rights = rights;
  want(2);
  CHECK(feed.inbox.size() == 1);
  accept(feed);
  CHECK(feed.call_error("spillway.listen.start", {"px.0", "exact"}) == "wamp.error.not_authorized");

  rights->prefix = "px.0";
  coordinator.reconfigure({}, least_loaded());
  clock.advance(1ms);
  CHECK(notice(feed)["topic"] == "px.0");
  CHECK(notice(feed)["reason"] == "not_authorized");
}

TEST_CASE_FIXTURE(WithListen, "a slow session gets no offers until it has recovered") {
  auto& feed = provider();
  realm.on_slow(feed.id, policy::LimitKind::max_events, {});
  want(1);
  clock.advance(1min);
  CHECK(feed.received_nothing());
  realm.on_recovered(feed.id, 0);
  clock.advance(1ms);
  CHECK(notice(feed)["topic"] == "px.0");
}

TEST_CASE_FIXTURE(WithListen, "a heartbeat does not lapse while the router is not reading") {
  auto& feed = provider({{"heartbeat_ms", 100}});
  want(1);
  accept(feed);
  realm.find(feed.id)->pause();
  clock.advance(1s);
  CHECK(feed.received_nothing());
  realm.find(feed.id)->resume();
  clock.advance(100ms);
  CHECK(notice(feed)["reason"] == "heartbeat");
}

TEST_CASE_FIXTURE(WithListen, "offers queued for a hung listener move on after one timeout") {
  coordinator.reconfigure({.max_offers = 2}, least_loaded());
  auto& hung = provider();
  auto& healthy = provider();
  want(20);
  const auto accept_all = [&] {
    int accepted = 0;
    while (!healthy.received_nothing()) {
      if (json(healthy.inbox.front()->bytes())[0] == 50) {
        healthy.next();
        ++accepted;
      } else {
        send_accept(healthy);
      }
    }
    return accepted;
  };
  CHECK(accept_all() == 10);
  clock.advance(2001ms);
  CHECK(accept_all() == 10);
  CHECK(hung.inbox.size() == 2);
}

TEST_CASE_FIXTURE(WithListen, "a new listener is matched with existing topics a slice at a time") {
  want(900);
  auto& feed = join();
  feed.subscribe("spillway.listen.on_offer");
  feed.call("spillway.listen.start", {"px\\.[0-9]+", "regex"});
  clock.advance(1us);
  CHECK(coordinator.demand_index().size() < 900);
  clock.advance(1ms);
  CHECK(feed.inbox.size() == 900);
}

TEST_CASE_FIXTURE(WithListen, "an owner lingers, and stays if a subscriber comes in time") {
  coordinator.reconfigure({.linger = 5s}, least_loaded());
  auto& feed = provider();
  want(1);
  accept(feed);
  consumer.disconnect();
  clock.advance(4s);
  auto& second = join();
  second.subscribe("px.0");
  clock.advance(1min);
  second.disconnect();
  clock.advance(4999ms);
  CHECK(feed.received_nothing());
  clock.advance(1ms);
  CHECK(notice(feed)["reason"] == "unwanted");
}

TEST_CASE_FIXTURE(WithListen,
                  "an unsupported topic is remembered after its subscribers have gone") {
  auto& feed = provider();
  want(1);
  feed.call("spillway.listen.reject", {notice(feed)["offer"], "unsupported"});
  consumer.disconnect();
  join().subscribe("px.0");
  clock.advance(1h);
  CHECK(feed.received_nothing());
}

TEST_CASE_FIXTURE(WithListen, "a topic keeps nothing of listeners that did not support it") {
  auto& steady = provider();
  want(1);
  steady.call("spillway.listen.reject", {notice(steady)["offer"], "unsupported"});
  for (int restarts = 0; restarts < 3; ++restarts) {
    auto& brief = provider();
    brief.call("spillway.listen.reject", {notice(brief)["offer"], "unsupported"});
    brief.disconnect();
  }
  CHECK(steady.received_nothing());
  CHECK(coordinator.demand_index().find("px.0")->assignments.front().backoffs.empty());
}

TEST_CASE_FIXTURE(WithListen, "a listener that rejects at once does not starve another") {
  auto& quick = provider();
  auto& other = provider();
  other.call("spillway.listen.heartbeat", {2, 0.9});
  want(1);
  quick.call("spillway.listen.reject", {notice(quick)["offer"], "busy", 0});
  clock.advance(1s);
  CHECK(notice(other)["topic"] == "px.0");
  CHECK(quick.received_nothing());
}

}  // namespace
}  // namespace spillway::test
