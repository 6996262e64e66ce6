#include "cluster/simulation.hpp"

namespace spillway::test {

using namespace std::chrono_literals;

TEST_CASE_FIXTURE(ThreeNodes, "nodes find each other, and agree on one leader") {
  check_agreement();
  CHECK(c.node.status()["leader"] == Value("a"));
  CHECK(a.node.membership().term() > 0);
  CHECK(b.node.membership().term() == 0);

  const Value before = a.node.status()["checksum"];
  advance(10s);
  CHECK(a.node.status()["checksum"] == before);
  b.join();
  CHECK(a.node.status()["checksum"] != before);
  CHECK(a.node.status()["nodes"][1]["sessions"] == 1);
}

TEST_CASE_FIXTURE(ThreeNodes, "an idle link stays up on a few packets in each lease") {
  FakeClient& watcher = b.join_with({realm::kOnNode});
  advance(1s);
  int packets = 0;
  a.on_packet_sent = [&](std::string_view /*bytes*/) { ++packets; };
  advance(2 * lease);
  CHECK(packets == 2 * 2 * 6);
  CHECK(watcher.received_nothing());
}

TEST_CASE_FIXTURE(ThreeNodes, "a leader that is cut off stops leading before another begins") {
  const auto first_term = a.node.membership().term();
  a.cut_off();
  for (int step = 0; step < 400; ++step) {
    advance(10ms);
    const auto leads = [](const SimulatedNode& node) { return node.node.membership().term() != 0; };
    REQUIRE(std::ranges::count_if(nodes, leads) <= 1);
  }
  CHECK(b.node.membership().term() + c.node.membership().term() > first_term);
  CHECK(a.node.status()["leader"].is_null());

  a.cut_off(false);
  advance(1s);
  check_agreement();
}

TEST_CASE_FIXTURE(ThreeNodes, "a frozen leader knows that it does not lead before any timer runs") {
  a.frozen = true;
  advance(kPastTheLease);
  CHECK(a.node.membership().term() == 0);
  CHECK(b.node.membership().is_gone(a.node.membership().self()));
  CHECK_FALSE(b.node.membership().is_gone(c.node.membership().self()));
}

TEST_CASE_FIXTURE(ThreeNodes, "nobody is expelled because the log itself was unreachable") {
  FakeClient& admin = a.join_with({"wamp.session.on_leave"});
  b.join();
  for (SimulatedNode& node : nodes) node.log_is_cut = true;
  advance(30s);
  CHECK_FALSE(a.node.membership().holds_lease());
  for (SimulatedNode& node : nodes) {
    node.log_is_cut = false;
    advance(700ms);
  }
  advance(kPastTheLease);
  CHECK(admin.received_nothing());
  check_agreement();
}

TEST_CASE("each node is expelled according to its own lease setting") {
  Simulation world;
  const SimulatedNode& hasty = world.add("hasty");
  world.lease = 30s;
  SimulatedNode& patient = world.add("patient");
  const auto member = patient.node.membership().self();
  world.advance(20s);
  patient.cut_off();
  while (patient.node.membership().holds_lease()) {
    REQUIRE_FALSE(hasty.node.membership().is_gone(member));
    world.advance(100ms);
  }
  world.advance(6s);
  CHECK(hasty.node.membership().is_gone(member));
}

TEST_CASE_FIXTURE(ThreeNodes, "a node that stops hands over at once, and causes no gap") {
  FakeClient& watcher = b.join_with({realm::kOnGap, realm::kOnNode, "news"});
  a.join().publish("news", {"last words"});
  a.realm.shut_down();
  settle();
  CHECK(b.node.membership().term() + c.node.membership().term() > 0);
  a.node.leave();
  CHECK(watcher.next_event_args() == json(R"(["last words"])"));
  CHECK(watcher.next_event_args() == json(R"([{"node": "a", "state": "left"}])"));
  advance(kPastTheLease);
  CHECK(watcher.received_nothing());
  CHECK(b.node.status()["nodes"].size() == 2);
}

TEST_CASE_FIXTURE(ThreeNodes,
                  "a dead node's sessions leave, and their testaments are published once") {
  FakeClient& doomed = a.join();
  doomed.call("wamp.session.add_testament", json(R"(["will", ["kept"], {}])"));
  doomed.call("wamp.session.add_testament", json(R"(["will", ["flushed"], {}])"),
              {{"scope", "detached"}});
  doomed.call("wamp.session.flush_testaments", Value::array(), {{"scope", "detached"}});
  FakeClient& first = b.join_with({"will", "wamp.session.on_leave"});
  FakeClient& second = c.join_with({"will", "wamp.session.on_leave"});
  a.frozen = true;
  advance(2 * kPastTheLease);
  for (FakeClient* subscriber : {&first, &second}) {
    CHECK(subscriber->next_event_args()[0] == number(doomed.id));
    CHECK(subscriber->next_event_args() == json(R"(["kept"])"));
    CHECK(subscriber->received_nothing());
  }
}

TEST_CASE_FIXTURE(ThreeNodes, "a node is refused while another node of its name is running") {
  SimulatedNode& twin = add("b");
  advance(1s);
  const auto error = twin.node.membership().error();
  REQUIRE(error);
  CHECK(error->kind == cluster::ClusterError::Kind::refused);
  CHECK(error->message == R"(another node is running under the name "b")");
  advance(kPastTheLease);
  CHECK(b.node.membership().holds_lease());
}

TEST_CASE("a node that restarts after a crash replaces its previous run, even with no other node") {
  Simulation world;
  SimulatedNode& crashed = world.add("a");
  crashed.join();
  crashed.frozen = true;
  SimulatedNode& restarted = world.add("a");
  CHECK_FALSE(restarted.node.membership().is_member());
  world.advance(kPastTheLease);
  CHECK(restarted.node.membership().term() > 0);
  CHECK(restarted.realm.sessions().empty());
}

TEST_CASE_FIXTURE(
    ThreeNodes, "a node whose state is restored rejoins with its subscriptions and registrations") {
  FakeClient& callee = b.join_with({"news"});
  callee.register_procedure("add");
  FakeClient& other = c.join_with({"weather"});
  other.publish("weather", {"sunny"}, {{"retain", true}});
  b.restore_from(a);
  check_agreement();

  other.publish("news", {1});
  CHECK(callee.next_event_args() == json("[1]"));
  other.send_message({48, 99, Value::object(), "add"});
  CHECK(callee.next()[0] == 68);
  callee.publish("weather", {"rain"});
  CHECK(other.next_event_args() == json(R"(["rain"])"));
}

TEST_CASE_FIXTURE(ThreeNodes,
                  "an entry of a newer format ends a node's membership, with the cause") {
  log.push_back({nullptr, 0, "\x02 whatever"});
  settle();
  CHECK_FALSE(a.node.membership().is_member());
  CHECK(a.node.membership().error().value().message ==
        "the shared log has an entry of format 2, and this release reads 1");
}

}  // namespace spillway::test
