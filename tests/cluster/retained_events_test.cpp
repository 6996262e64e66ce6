#include "cluster/simulation.hpp"

namespace spillway::test {
namespace {

struct RetainingNodes : ThreeNodes {
  RetainingNodes() {
    for (SimulatedNode& node : nodes) node.limits.max_retained = 2000;
    publisher.publish("price", {"stale"}, retain);
    publisher.publish("price", {"stale"}, {{"retain", true}, {"exclude_authid", {"x"}}});
  }

  // The arguments of the event that a new subscriber gets, or null.
  static Value retained_on(SimulatedNode& node) {
    Value args;
    realm::RetainedEvents& retained = node.realm.broker().retained();
    auto scan = retained.begin_scan(*node.realm.find(node.join().id), wamp::Match::exact, "price");
    retained.advance(scan, [&](const realm::Publication* event) {
      if (event != nullptr) args = wamp::to_arguments(event->payload)->args;
      return true;
    });
    return args;
  }
  void check_all_retain(const Value& args) {
    add("d");
    for (SimulatedNode& node : nodes) CHECK(retained_on(node) == args);
  }

  const Value retain{{"retain", true}};
  const Value large{std::string(3000, 'x')};
  FakeClient& publisher = a.join();
};

TEST_CASE_FIXTURE(RetainingNodes,
                  "an event that is not retained reaches all nodes, and ends the stale ones") {
  FakeClient& subscriber = b.join_with({"price"});
  CHECK(publisher.ask(16, Value{{"retain", true}, {"acknowledge", true}}, "price", large)[4] ==
        "spillway.error.limit_exceeded");
  CHECK(subscriber.next_event_args() == large);
  check_agreement();
  check_all_retain({});
}

TEST_CASE_FIXTURE(RetainingNodes, "stale retained events end although the log was out of reach") {
  a.log_is_cut = true;
  publisher.publish("price", {"unsettled"}, {{"retain", true}, {"exclude_authid", {"y"}}});
  SUBCASE("for a moment") {}
  SUBCASE("past the lease") { advance(kPastTheLease); }
  publisher.publish("price", large, retain);
  CHECK(retained_on(a).is_null());
  a.log_is_cut = false;
  advance(kPastTheLease);
  check_all_retain({});
}

TEST_CASE_FIXTURE(RetainingNodes,
                  "an event that follows one that was not retained is kept on all nodes") {
  a.log_is_cut = true;
  SUBCASE("within the lease") {}
  SUBCASE("past the lease") { advance(kPastTheLease); }
  publisher.publish("price", large, retain);
  publisher.publish("price", {"fresh"}, {{"retain", true}, {"exclude_authid", {"x"}}});
  a.log_is_cut = false;
  advance(kPastTheLease);
  check_all_retain({"fresh"});
}

TEST_CASE_FIXTURE(RetainingNodes,
                  "a node without room for another's event counts it, and serves no stale one") {
  a.limits.max_retained = c.limits.max_retained = 10'000;
  publisher.publish("price", large, retain);
  CHECK(retained_on(b).is_null());
  CHECK(b.realm.broker().retention_losses().max_retained == 1);
  CHECK(retained_on(c) == large);
}

TEST_CASE_FIXTURE(RetainingNodes,
                  "a node that joins later serves no older event for one that was displaced") {
  using realm::RetainedEvents;
  for (SimulatedNode& node : nodes) node.limits.max_retained = policy::Limits{}.max_retained;
  std::size_t strangers = RetainedEvents::kMaxFilters;
  Value expected;
  publisher.publish("price", {"for all"}, retain);
  SUBCASE("to its audience") {
    publisher.publish("price", {"newer"}, {{"retain", true}, {"exclude_authid", {"x"}}});
  }
  SUBCASE("but still serves the others") {
    ++strangers;
    expected = Value::array({"for all"});
  }
  SUBCASE("to anybody, after too many") { strangers += RetainedEvents::kMaxSuperseded + 1; }
  for (; strangers > 0; --strangers) {
    publisher.publish("price", {"other"}, {{"retain", true}, {"eligible", {strangers}}});
  }
  c.restore_from(a);
  check_all_retain(expected);
}

}  // namespace
}  // namespace spillway::test
