#include "cluster/simulation.hpp"

namespace spillway::test {
namespace {

using namespace std::chrono_literals;

struct CrossNodeCall : ThreeNodes {
  CrossNodeCall() { registration = callee.register_procedure("work"); }

  // Returns the invocation's id.
  Value begin_call(const Value& options = Value::object()) {
    caller.send_message({48, ++caller.last_request, options, "work", {1}});
    const Value invocation = callee.next();
    REQUIRE(invocation[0] == 68);
    return invocation[1];
  }

  FakeClient& caller = a.join();
  FakeClient& callee = b.join();
  std::uint64_t registration = 0;
};

}  // namespace

TEST_CASE_FIXTURE(CrossNodeCall,
                  "a callee sees one sequence of invocation ids from callers on all nodes") {
  FakeClient& third = c.join();
  FakeClient& neighbour = b.join();
  int id = 0;
  for (FakeClient* one : {&caller, &third, &neighbour}) {
    one->send_message({48, 50, Value::object(), "work", {number(one->id)}});
    CHECK(callee.next() == Value{68, ++id, registration, Value::object(), {number(one->id)}});
  }
  callee.send_json(R"([70, 2, {}, ["two"]])");
  callee.send_json(R"([8, 68, 1, {}, "app.failed", ["one"]])");
  callee.send_json(R"([70, 3, {}, ["three"]])");
  CHECK(caller.next() == json(R"([8, 48, 50, {}, "app.failed", ["one"]])"));
  CHECK(third.next() == json(R"([50, 50, {}, ["two"]])"));
  CHECK(neighbour.next() == json(R"([50, 50, {}, ["three"]])"));
}

TEST_CASE_FIXTURE(CrossNodeCall, "progressive results and invocations cross nodes") {
  const Value id = begin_call({{"receive_progress", true}, {"progress", true}});
  callee.send_message({70, id, {{"progress", true}}, {"half"}});
  CHECK(caller.next()[2]["progress"] == true);
  caller.send_message({48, caller.last_request, Value::object(), "work", {2}});
  CHECK(callee.next()[1] == id);
  callee.send_message({70, id, Value::object(), {"all"}});
  CHECK(caller.next()[3] == json(R"(["all"])"));
}

TEST_CASE_FIXTURE(CrossNodeCall, "a cancel reaches the callee as its mode says") {
  const Value id = begin_call();
  SUBCASE("kill") {
    caller.send_message({49, caller.last_request, {{"mode", "kill"}}});
    CHECK(callee.next() == Value{69, id, {{"mode", "kill"}}});
    CHECK(caller.received_nothing());
  }
  SUBCASE("skip") {
    caller.send_message({49, caller.last_request, {{"mode", "skip"}}});
    CHECK(callee.received_nothing());
  }
  callee.send_message({8, 68, id, Value::object(), "wamp.error.canceled"});
  CHECK(caller.next_error() == "wamp.error.canceled");
  CHECK(caller.received_nothing());
  CHECK_FALSE(callee.close_request);
}

TEST_CASE_FIXTURE(CrossNodeCall, "a reply is delivered even if the log removes its callee first") {
  const Value answered = begin_call();
  begin_call();
  b.bus_is_cut = true;
  callee.send_message({70, answered, Value::object(), {"done"}});
  callee.disconnect();
  b.bus_is_cut = false;
  advance(1s);
  CHECK(caller.next()[3] == json(R"(["done"])"));
  CHECK(caller.next_error() == "wamp.error.canceled");
  CHECK(caller.call("wamp.session.count") == 1);
}

TEST_CASE_FIXTURE(CrossNodeCall,
                  "a call fails, and its callee is interrupted, when their link fails") {
  const Value id = begin_call();
  a.cut_off();
  advance(kPastTheLease);
  CHECK(caller.next_error() == "spillway.error.cluster_unavailable");
  CHECK(callee.next() == Value{69, id, {{"mode", "killnowait"}}});
  CHECK(caller.call_error("work") == "spillway.error.cluster_unavailable");

  a.cut_off(false);
  advance(1s);
  begin_call();
}

TEST_CASE_FIXTURE(ThreeNodes, "a shared registration spans nodes, in the order that it was made") {
  FakeClient& earlier = c.join();
  FakeClient& later = a.join();
  const auto registration = earlier.register_procedure("job", {{"invoke", "first"}});
  CHECK(later.register_procedure("job", {{"invoke", "first"}}) == registration);
  for (SimulatedNode& node : nodes) {
    node.join().send_message({48, 1, Value::object(), "job"});
    CHECK(earlier.next()[0] == 68);
  }
  // The first callee declines.
  earlier.send_json(R"([8, 68, 2, {}, "wamp.error.unavailable"])");
  CHECK(later.next()[0] == 68);
}

TEST_CASE_FIXTURE(ThreeNodes, "of callees that race for a procedure exactly one gets it") {
  std::vector<FakeClient*> rivals;
  for (SimulatedNode& node : nodes) rivals.push_back(&node.join());
  for (SimulatedNode& node : nodes) node.log_is_cut = true;
  for (FakeClient* rival : rivals) rival->send_json(R"([64, 1, {}, "job"])");
  for (SimulatedNode& node : nodes) node.log_is_cut = false;
  settle();
  CHECK(rivals[0]->next()[0] == 65);
  CHECK(rivals[1]->next_error() == "wamp.error.procedure_already_exists");
  CHECK(rivals[2]->next_error() == "wamp.error.procedure_already_exists");
  check_agreement();
}

TEST_CASE_FIXTURE(ThreeNodes,
                  "a procedure that was registered on both sides of a partition keeps one callee") {
  FakeClient& loser = a.join_with({realm::kOnRevoked});
  FakeClient& winner = b.join();
  a.cut_off();
  advance(kPastTheLease);
  loser.register_procedure("job");
  winner.register_procedure("job");
  a.cut_off(false);
  advance(1s);
  CHECK(loser.next_event_args()[0]["reason"] == Value("wamp.error.procedure_already_exists"));
  loser.send_message({48, 9, Value::object(), "job"});
  CHECK(winner.next()[0] == 68);
  check_agreement();
}

}  // namespace spillway::test
