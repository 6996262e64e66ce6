#include "support/realm_fixture.hpp"

namespace spillway::test {
namespace {

TEST_CASE_FIXTURE(RealmFixture, "a malformed option refuses the publication, and nobody gets it") {
  auto &subscriber = join(), &publisher = join();
  subscriber.subscribe("a");
  for (const char* text : {R"({"eligible": 5})", R"({"exclude": ["x"]})", R"({"retain": "yes"})",
                           R"({"eligible_authrole": [1]})", R"({"exclude_me": 0})"}) {
    Value options = json(text);
    options["acknowledge"] = true;
    CHECK(publisher.ask(16, options, "a")[4] == "wamp.error.invalid_argument");
  }
  CHECK(subscriber.received_nothing());
}

TEST_CASE_FIXTURE(RealmFixture, "a late subscriber gets the latest retained event meant for it") {
  auto &publisher = join(), &insider = join(), &outsider = join();
  publisher.publish("a.b", {1}, {{"retain", true}});
  publisher.publish("a.b", {2}, {{"retain", true}});
  publisher.publish("a.b", {3}, {{"retain", true}, {"eligible", {insider.id}}});
  publisher.publish("a.b", {4});
  publisher.publish("a.c.d", {5}, {{"retain", true}});

  insider.subscribe("a.b", {{"get_retained", true}});
  CHECK(insider.next_event_args() == Value{3});
  outsider.subscribe("a.", {{"get_retained", true}, {"match", "wildcard"}});
  const Value event = outsider.next();
  CHECK(event[3] == json(R"({"retained": true, "topic": "a.b"})"));
  CHECK(event[4] == Value{2});
  outsider.subscribe("a.b");
  CHECK(outsider.received_nothing());
}

TEST_CASE("a revoked subscriber is notified, by UNSUBSCRIBED only where the realm asks for that") {
  for (const bool send : {false, true}) {
    RealmFixture conversation({.send_revocations = send});
    auto& client = conversation.join(
        R"({"roles": {"subscriber": {"features": {"subscription_revocation": true}}}})");
    client.subscribe("spillway.session.on_revoked");
    const auto id = client.subscribe("a");
    conversation.realm.broker().revoke(*conversation.realm.find(client.id), SubscriptionId{id},
                                       "x");
    conversation.join().publish("a");

    CHECK(client.next_event_args()[0] ==
          Value{{"subscription", id}, {"topic", "a"}, {"reason", "x"}});
    if (send) CHECK(client.next() == Value{35, 0, {{"subscription", id}, {"reason", "x"}}});
    CHECK(client.received_nothing());
  }
}

}  // namespace
}  // namespace spillway::test
