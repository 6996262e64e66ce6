// Recipient filters, force_reregister and concurrency limits, across nodes.
#include "cluster/simulation.hpp"

namespace spillway::test {
namespace {

struct CrossNodeWork : ThreeNodes {
  static void begin_call(FakeClient& caller) {
    caller.send_message({48, ++caller.last_request, Value::object(), "work"});
  }
  void check_served_by(FakeClient& callee, std::initializer_list<SimulatedNode*> from) {
    for (SimulatedNode* node : from) {
      begin_call(node->join());
      CHECK(callee.next()[0] == 68);
    }
  }

  const Value force{{"force_reregister", true}};
};

TEST_CASE_FIXTURE(ThreeNodes, "a filter by attribute holds on the subscriber's node") {
  auto &excluded = b.join_with({"news"}), &other = b.join_with({"news"});
  b.realm.find(excluded.id)->attributes = {{"department", "sales"}};
  a.join().publish("news", {1}, {{"exclude_department", {"sales"}}, {"retain", true}});
  CHECK(other.next_event_args() == Value{1});
  for (FakeClient* client : {&excluded, &other})
    client->subscribe("news", {{"get_retained", true}});
  CHECK(other.next_event_args() == Value{1});
  CHECK(excluded.received_nothing());
}

TEST_CASE_FIXTURE(CrossNodeWork,
                  "force_reregister takes a procedure from the callees of every node") {
  std::vector<FakeClient*> former;
  for (SimulatedNode& node : nodes) {
    former.push_back(&node.join_with({realm::kOnRevoked}));
    former.back()->register_procedure("work", {{"invoke", "roundrobin"}});
  }
  Value options = force;
  SUBCASE("as a single callee") {}
  SUBCASE("with the same policy") { options["invoke"] = "roundrobin"; }
  FakeClient& successor = b.join();
  successor.register_procedure("work", options);

  check_served_by(successor, {&a, &b, &c, &a, &b, &c});
  for (FakeClient* callee : former) {
    CHECK(callee->next_event_args()[0]["reason"] == "wamp.error.unregistered");
    CHECK(callee->received_nothing());
  }
  check_agreement();
}

TEST_CASE_FIXTURE(CrossNodeWork, "force_reregister does not wait for a dead node to be expelled") {
  FakeClient& former = c.join_with({realm::kOnRevoked});
  former.register_procedure("work");
  FakeClient& successor = b.join();
  c.cut_off();
  successor.send_message({64, 1, force, "work"});
  advance(cluster::kMaxHold);
  CHECK(successor.next()[0] == 65);
  check_served_by(successor, {&a, &b});

  SUBCASE("back within its lease") {}
  SUBCASE("back after its expulsion") { advance(kPastTheLease); }
  c.cut_off(false);
  advance(kPastTheLease);
  CHECK(former.next_event_args()[0]["procedure"] == "work");
  successor.inbox.clear();
  check_served_by(successor, {&a, &b, &c});
  check_agreement();
}

TEST_CASE_FIXTURE(CrossNodeWork, "of two callees that force at once, one keeps the procedure") {
  a.join().register_procedure("work");
  auto &one = b.join_with({realm::kOnRevoked}), &other = c.join_with({realm::kOnRevoked});
  b.log_is_cut = c.log_is_cut = true;
  for (FakeClient* callee : {&one, &other}) callee->send_message({64, 9, force, "work"});
  b.log_is_cut = c.log_is_cut = false;
  advance(cluster::kMaxHold);
  for (FakeClient* callee : {&one, &other}) CHECK(callee->next()[0] == 65);
  REQUIRE(one.received_nothing() != other.received_nothing());
  check_served_by(one.received_nothing() ? one : other, {&a, &b, &c});
  check_agreement();
}

TEST_CASE_FIXTURE(CrossNodeWork, "a callee's concurrency counts the calls of all nodes together") {
  auto &callee = b.join(), &far = a.join(), &near = b.join(), &third = c.join();
  callee.register_procedure("work", {{"concurrency", 2}});
  begin_call(far);
  begin_call(near);
  const Value from_far = callee.next()[1];
  callee.next();
  for (FakeClient* caller : {&far, &near, &third}) {
    CHECK(caller->call_error("work") == "spillway.error.limit_exceeded");
  }

  SUBCASE("it answers") { callee.send_message({70, from_far, Value::object()}); }
  SUBCASE("it is interrupted") {
    far.disconnect();
    CHECK(callee.next()[0] == 69);
  }
  SUBCASE("it answers a call that was skipped") {
    far.send_json(R"([49, 1, {"mode": "skip"}])");
    CHECK(third.call_error("work") == "spillway.error.limit_exceeded");
    callee.send_message({70, from_far, Value::object()});
  }
  check_served_by(callee, {&c});
  CHECK(near.call_error("work") == "spillway.error.limit_exceeded");
}

TEST_CASE(
    "a busy callee on another node is passed over only where the registration balances load") {
  for (const std::string invoke : {"roundrobin", "first"}) {
    INFO(invoke);
    CrossNodeWork world;
    auto &caller = world.a.join(), &one = world.b.join(), &other = world.c.join();
    one.register_procedure("work", {{"invoke", invoke}, {"concurrency", 1}});
    other.register_procedure("work", {{"invoke", invoke}, {"concurrency", 3}});
    for (int call = 0; call < 5; ++call) CrossNodeWork::begin_call(caller);
    CHECK(one.inbox.size() == 1);
    CHECK(other.inbox.size() == (invoke == "first" ? 0 : 3));
    CHECK(caller.next_error() == "spillway.error.limit_exceeded");
  }
}

}  // namespace
}  // namespace spillway::test
