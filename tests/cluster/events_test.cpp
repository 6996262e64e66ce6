#include <random>

#include "cluster/simulation.hpp"

namespace spillway::test {
namespace {

using namespace std::chrono_literals;

bool is_cluster_gap(const Value& args, std::string_view topic) {
  return args[0].is_object() && args[0].value("reason", "") == "cluster" &&
         args[0]["topic"] == Value(topic);
}

}  // namespace

TEST_CASE_FIXTURE(ThreeNodes,
                  "an event reaches each subscription on each node once, under one id") {
  FakeClient& near = a.join();
  FakeClient& far = b.join();
  const auto id = near.subscribe("shop.order");
  CHECK(far.subscribe("shop.order") == id);
  const auto by_prefix = far.subscribe("shop.", {{"match", "prefix"}});

  FakeClient& publisher = a.join();
  publisher.publish("shop.order", {7}, {{"disclose_me", true}});
  const Value here = near.next();
  CHECK(far.next() == here);
  CHECK(here[3]["publisher"] == number(publisher.id));
  CHECK(far.next()[1] == by_prefix);
  CHECK(far.received_nothing());
  CHECK(a.node.events().sent() == 1);
  CHECK(c.node.events().received() == 0);
}

TEST_CASE_FIXTURE(ThreeNodes,
                  "an event stays on its node once the last subscriber elsewhere has gone") {
  FakeClient& first = b.join();
  const auto id = first.subscribe("news");
  FakeClient& second = b.join_with({"news"});
  FakeClient& publisher = a.join();
  CHECK(first.ask(34, id)[0] == 35);
  publisher.publish("news");
  CHECK(a.node.events().sent() == 1);
  second.disconnect();
  publisher.publish("news");
  CHECK(a.node.events().sent() == 1);
}

TEST_CASE_FIXTURE(ThreeNodes, "a publication's eligible list applies on other nodes") {
  FakeClient& chosen = b.join_with({"news"});
  FakeClient& other = b.join_with({"news"});
  a.join().publish("news", {1}, {{"eligible", {number(chosen.id)}}});
  CHECK(chosen.next_event_args() == json("[1]"));
  CHECK(other.received_nothing());
}

TEST_CASE_FIXTURE(ThreeNodes, "lost packets are sent again, and events keep their order") {
  FakeClient& subscriber = b.join_with({realm::kOnGap, "news"});
  FakeClient& publisher = a.join();
  std::mt19937 chance(1);
  a.loses_packet = b.loses_packet = [&] { return chance() % 5 == 0; };
  for (int n = 0; n < 300; ++n) {
    publisher.publish("news", {n, std::string(chance() % 10'000, 'x')});
    if (n % 10 == 0) advance(10ms);
  }
  advance(60s);
  for (int n = 0; n < 300; ++n) REQUIRE(subscriber.next_event_args()[0] == n);
  CHECK(subscriber.received_nothing());
}

TEST_CASE_FIXTURE(ThreeNodes, "an event larger than a link's window crosses it") {
  FakeClient& subscriber = b.join_with({"news"});
  const std::string text(cluster::ReliableStream::kWindow + 1000, 'x');
  a.join().publish("news", {text});
  CHECK((subscriber.next_event_args()[0] == text));
}

TEST_CASE_FIXTURE(ThreeNodes, "a slow node holds up no other, and loses nothing") {
  FakeClient& slow = b.join_with({realm::kOnGap, "news"});
  FakeClient& quick = c.join_with({"news"});
  FakeClient& publisher = a.join();
  const std::string padding(100'000, 'x');
  b.frozen = true;
  const std::size_t sent_before = a.bytes_sent;
  for (int n = 0; n < 100; ++n) publisher.publish("news", {n, padding});
  CHECK(quick.inbox.size() == 100);
  CHECK_FALSE(publisher.paused);
  CHECK(a.bytes_sent - sent_before <
        100 * padding.size() + cluster::ReliableStream::kWindow * 11 / 10);
  CHECK(a.node.status()["nodes"][1]["queued_bytes"] > 100 * padding.size());

  b.frozen = false;
  advance(1s);
  CHECK(slow.inbox.size() == 100);
}

TEST_CASE("a node's backlog that exceeds its budget is dropped, with a gap notice") {
  Simulation world;
  SimulatedNode& a = world.add("a", std::uint64_t{1} << 20);
  SimulatedNode& b = world.add("b");
  FakeClient& slow = b.join_with({realm::kOnGap, "news"});
  FakeClient& publisher = a.join();
  b.frozen = true;
  for (int n = 0; n < 60; ++n) publisher.publish("news", {n, std::string(100'000, 'x')});
  b.frozen = false;
  world.advance(1s);
  publisher.publish("news", {60});

  int expected = 0;
  int holes = 0;
  for (bool notified = false; !slow.received_nothing();) {
    const Value args = slow.next_event_args();
    if (is_cluster_gap(args, "news")) {
      notified = true;
      continue;
    }
    holes += args[0] != expected ? 1 : 0;
    REQUIRE((args[0] == expected || notified));
    expected = args[0].get<int>() + 1;
    notified = false;
  }
  CHECK(holes > 0);
  CHECK(expected == 61);
}

TEST_CASE_FIXTURE(ThreeNodes,
                  "SUBSCRIBED waits for every node, and one that misses it causes a gap notice") {
  FakeClient& client = a.join_with({realm::kOnGap});
  b.log_is_cut = true;
  client.send_message({32, 7, Value::object(), "one"});
  client.send_message({32, 8, Value::object(), "two"});
  advance(240ms);
  CHECK(client.received_nothing());

  SUBCASE("in time") {
    b.log_is_cut = false;
    settle();
    CHECK(client.next()[1] == 7);
    CHECK(client.next()[1] == 8);
  }
  SUBCASE("too late") {
    advance(10ms);
    CHECK(client.next()[1] == 7);
    CHECK(client.next()[1] == 8);
    const Value first = client.next_event_args();
    CHECK(is_cluster_gap(first, "one"));
    CHECK(first[0]["dropped"].is_null());
    CHECK(is_cluster_gap(client.next_event_args(), "two"));
  }
  CHECK(client.received_nothing());
}

TEST_CASE_FIXTURE(
    ThreeNodes, "a node that is cut off serves its own clients, and both sides get a gap notice") {
  FakeClient& inside = a.join_with({realm::kOnGap, "news"});
  FakeClient& outside = b.join_with({realm::kOnGap, "news"});
  a.cut_off();
  advance(kPastTheLease);
  CHECK(is_cluster_gap(outside.next_event_args(), "news"));

  FakeClient& newcomer = a.join();
  newcomer.publish("news", {"local"});
  CHECK(inside.next_event_args() == json(R"(["local"])"));
  outside.publish("news", {"missed"});

  a.cut_off(false);
  advance(1s);
  CHECK(is_cluster_gap(inside.next_event_args(), "news"));
  newcomer.publish("news", {"back"});
  CHECK(outside.next_event_args() == json(R"(["back"])"));
  check_agreement();
}

TEST_CASE_FIXTURE(ThreeNodes, "an outage of all NATS servers delays events and loses none") {
  FakeClient& subscriber = b.join_with({realm::kOnGap, "news"});
  FakeClient& publisher = a.join();
  for (SimulatedNode& node : nodes) node.cut_off();
  publisher.publish("news", {1});
  advance(20s);
  publisher.publish("news", {2});
  for (SimulatedNode& node : nodes) node.cut_off(false);
  advance(kPastTheLease);
  CHECK(subscriber.next_event_args() == json("[1]"));
  CHECK(subscriber.next_event_args() == json("[2]"));
  CHECK(subscriber.received_nothing());
}

TEST_CASE_FIXTURE(ThreeNodes, "what a node published before it had joined is reported as a gap") {
  FakeClient& subscriber = b.join_with({"news"});
  SimulatedNode& late =
      nodes.emplace_back(*this, cluster::Settings{.node = "d"}, std::uint64_t{1} << 20);
  late.cut_off();
  late.join().publish("news");
  late.cut_off(false);
  advance(1s);
  subscriber.subscribe(std::string(realm::kOnGap));
  CHECK(is_cluster_gap(subscriber.next_event_args(), "news"));
}

TEST_CASE_FIXTURE(ThreeNodes, "every node retains the same event, also one that joins later") {
  FakeClient& first = a.join();
  FakeClient& second = b.join();
  a.log_is_cut = true;
  first.publish("price", {"logged last"}, {{"retain", true}});
  second.publish("price", {"logged first"}, {{"retain", true}});
  a.log_is_cut = false;
  advance(1s);
  add("d");
  for (SimulatedNode& node : nodes) {
    FakeClient& reader = node.join();
    reader.subscribe("price", {{"get_retained", true}});
    CHECK(reader.next_event_args() == json(R"(["logged last"])"));
  }
}

TEST_CASE_FIXTURE(ThreeNodes, "the meta API and its events cover every node") {
  FakeClient& admin =
      a.join_with({"wamp.session.on_join", "wamp.session.on_leave", "spillway.session.on_slow"});
  FakeClient& far = b.join();
  CHECK(admin.next_event_args()[0]["node"] == Value("b"));
  const auto id = far.subscribe("news");
  CHECK(admin.call("wamp.session.count") == 2);
  CHECK(admin.call("wamp.subscription.list_subscribers", {id}) == Value::array({number(far.id)}));

  far.backlog.queued_events = 12;
  CHECK(admin.call("spillway.session.backlog", {number(far.id)})["queued_events"] == 12);
  b.realm.on_slow(far.id, policy::LimitKind::memory, far.backlog);
  settle();
  CHECK(admin.next_event_args()[0]["session"] == number(far.id));

  admin.call("wamp.session.kill", {number(far.id)}, {{"reason", "too.slow"}});
  CHECK(far.close_request.value().reason == "too.slow");
  CHECK(admin.next_event_args()[0] == number(far.id));
  CHECK(admin.received_nothing());
}

}  // namespace spillway::test
