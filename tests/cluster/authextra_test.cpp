// A session's authextra, as the meta API of the other nodes shows it.
#include "cluster/simulation.hpp"
#include "realm/login_extra.hpp"

namespace spillway::test {
namespace {

struct NodesWithAuthextra : ThreeNodes {
  NodesWithAuthextra() {
    client.send_message({1, "realm1", {{"roles", Value::object()}, {"authextra", given}}});
    settle();
  }
  Value shown_by(SimulatedNode& node) const {
    return node.join().call("wamp.session.get", {number(client.id)}).value("authextra", Value());
  }

  const Value given = json(R"({"department": "sales", "floors": [1, 2]})");
  FakeClient& monitor = a.join_with({"wamp.session.on_join"});
  FakeClient& client =
      b.clients.emplace_back(b.realm, policy::PeerInfo{"websocket", "test", Serializer::json});
};

TEST_CASE_FIXTURE(NodesWithAuthextra, "every node shows a session's authextra") {
  CHECK(monitor.next_event_args()[0]["authextra"] == given);
  CHECK(monitor.received_nothing());
  c.restore_from(a);
  add("d");
  for (SimulatedNode& node : nodes) CHECK(shown_by(node) == given);
}

TEST_CASE_FIXTURE(NodesWithAuthextra, "an authextra that a reload changes reaches every node") {
  for (const Value& extra : {json(R"({"department": "legal"})"), Value()}) {
    const Value checksum = a.node.status()["checksum"];
    realm::set_extra(*b.realm.find(client.id), extra);
    b.node.reconfigure({}, listen::make_scheduler(listen::SchedulerKind::least_loaded, 1));
    settle();
    // Nodes of the first release drop it, and must still agree with the others.
    CHECK(a.node.status()["checksum"] == checksum);
    for (SimulatedNode& node : nodes) CHECK(shown_by(node) == extra);
  }
}

}  // namespace
}  // namespace spillway::test
