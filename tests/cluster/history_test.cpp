#include "cluster/simulation.hpp"

namespace spillway::test {
namespace {

using namespace std::chrono_literals;

struct ClusterHistory : ThreeNodes {
  // As a connection does it, which reports its counts after the end.
  void end(SimulatedNode& node, FakeClient& client, std::uint64_t sent) {
    node.realm.on_disconnect(client.id, "reset");
    node.realm.history().record_traffic(client.id, {.sent = sent}, 0);
    settle();
  }
  static Value history_on(SimulatedNode& node) {
    return node.join().call("spillway.session.history");
  }
};

TEST_CASE_FIXTURE(ClusterHistory,
                  "every node has a session's record, also a node that joins later") {
  end(a, a.join(), 7);
  const Value own = history_on(a);
  REQUIRE(own.size() == 1);
  CHECK(own[0]["node"] == Value("a"));
  CHECK(own[0]["sent"] == 7);
  CHECK(history_on(b) == own);
  SimulatedNode& late = add("d");
  advance(1s);
  CHECK(history_on(late) == own);
}

TEST_CASE_FIXTURE(ClusterHistory,
                  "a dead node's records stay, and its sessions end as lost with it") {
  end(c, c.join(), 7);
  const SessionId present = c.join().id;
  c.realm.on_stalled(present, true, {1, 7s});
  settle();
  FakeClient& admin = a.join();
  CHECK(admin.call("spillway.session.slow_history")[0]["outcome"].is_null());
  c.cut_off();
  advance(kPastTheLease);

  const Value ended = admin.call("spillway.session.history");
  REQUIRE(ended.size() == 2);
  CHECK(ended[0]["session"] == present);
  CHECK(ended[0]["reason"] == Value("node_lost"));
  CHECK(ended[0]["node"] == Value("c"));
  CHECK(ended[0]["sent"].is_null());
  CHECK(ended[1]["sent"] == 7);
  CHECK(admin.call("spillway.session.slow_history")[0]["outcome"] == Value("left"));
  const Value gone = a.node.status()["gone"];
  REQUIRE(gone.size() == 1);
  CHECK(gone[0]["node"] == Value("c"));
  CHECK(gone[0]["state"] == Value("dead"));

  SUBCASE("unless it was only cut off, and brings them back") {
    c.cut_off(false);
    advance(2s);
    for (SimulatedNode& node : nodes) {
      CHECK(history_on(node) == Value::array({ended[1]}));
      CHECK(node.node.status()["gone"].empty());
    }
    const Value episodes = admin.call("spillway.session.slow_history");
    REQUIRE(episodes.size() == 1);
    CHECK(episodes[0]["outcome"].is_null());
  }
}

TEST_CASE_FIXTURE(ThreeNodes, "another node's session reports what it sent and has not confirmed") {
  FakeClient& client = b.join();
  client.backlog = {
      .unconfirmed = policy::Unconfirmed{3, 4ms}, .is_stalled = true, .received = {5, 6, 7}};
  const Value report = a.join().call("spillway.session.backlog", {client.id});
  CHECK(report["unconfirmed_ms"] == 4);
  CHECK(report == client.call("spillway.session.backlog"));
}

TEST_CASE_FIXTURE(ThreeNodes, "a packet of another format is never read as one of this format") {
  FakeClient& subscriber = b.join_with({"news"});
  FakeClient& publisher = a.join();
  std::vector<std::string> packets;
  a.on_packet_sent = [&](std::string_view bytes) { packets.emplace_back(bytes); };
  b.bus_is_cut = true;
  publisher.publish("news");
  REQUIRE(packets.size() == 1);
  const auto deliver_as = [&](std::uint8_t format) {
    packets[0][0] = static_cast<char>(format);
    b.receive_packet(packets[0]);
    settle();
  };
  deliver_as(cluster::Packet::kFormat + 1);
  CHECK(subscriber.received_nothing());
  deliver_as(cluster::Packet::kFormat);
  CHECK_FALSE(subscriber.received_nothing());
}

}  // namespace
}  // namespace spillway::test
