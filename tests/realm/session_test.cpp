#include "support/conversation.hpp"

namespace spillway::test {
namespace {

using Kind = policy::Farewell::Kind;

TEST_CASE_FIXTURE(Conversation, "WELCOME gives the session's id and the router's roles") {
  auto& client = join();
  CHECK(client.welcome[1] == number(client.id));
  CHECK(client.welcome[2]["roles"]["broker"]["features"]["pattern_based_subscription"] == true);
  CHECK(client.welcome[2]["authrole"] == "anonymous");
}

TEST_CASE_FIXTURE(Conversation, "a session must begin with a HELLO that has roles") {
  for (const char* first : {R"([32, 1, {}, "a"])", R"([6, {}, "a"])", R"([1, "realm1", {}])"}) {
    auto& client = connect();
    client.say(first);
    CHECK(client.farewell.value().reason == "wamp.error.protocol_violation");
  }
}

TEST_CASE_FIXTURE(Conversation, "a message that no client may send aborts its session") {
  for (const char* message : {R"([1, "realm1", {}])", "[2, 1, {}]", "[36, 1, 1, {}]", "[50, 1, {}]",
                              R"([8, 48, 1, {}, "a"])"}) {
    auto& client = join();
    client.enrol("p");
    client.say(message);
    CHECK(client.farewell.value().kind == Kind::abort);
    client.say(R"([32, 9, {}, "a"])");
    CHECK(client.heard_nothing());
  }
}

TEST_CASE_FIXTURE(Conversation, "GOODBYE is answered, and ABORT is not") {
  auto &leaving = join(), &aborting = join();
  leaving.say(R"([6, {}, "wamp.close.close_realm"])");
  aborting.say(R"([3, {}, "app.broken"])");
  CHECK(leaving.farewell.value().reason == "wamp.close.goodbye_and_out");
  CHECK(aborting.farewell.value().kind == Kind::none);
  CHECK(realm.sessions().empty());
}

TEST_CASE("request ids must be in sequence only where the realm asks for it") {
  for (const bool strict : {false, true}) {
    Conversation conversation({.sequential_ids = strict});
    auto& client = conversation.join();
    client.subscribe("a");
    client.publish("a");
    client.say(R"([32, 4, {}, "b"])");
    CHECK(client.farewell.has_value() == strict);
  }
}

TEST_CASE_FIXTURE(Conversation, "a shutdown lets backlogs drain, and admits nobody") {
  auto& client = join();
  realm.shut_down();
  CHECK(client.farewell.value().kind == Kind::goodbye_after_drain);
  CHECK(connect().farewell.value().reason == "wamp.close.system_shutdown");
}

struct SlowGate : realm::Gate {
  realm::Decision check(realm::Session& /*session*/, const realm::Attempt& attempt) override {
    return attempt.uri == "guarded" ? answer : realm::Allow{};
  }
  realm::Decision answer = realm::Later{};
};

TEST_CASE_FIXTURE(Conversation, "a session's messages keep their order while a gate decides") {
  SlowGate gate;
  realm.add_gate(gate);
  auto &subscriber = join(), &publisher = join();
  subscriber.subscribe("", {{"match", "prefix"}});
  publisher.publish("guarded", {1}, {{"acknowledge", true}});
  publisher.publish("free", {2});
  CHECK(publisher.paused);
  CHECK(subscriber.heard_nothing());

  SUBCASE("and allows") {
    gate.answer = realm::Allow{};
    realm.retry_held(publisher.id);
    CHECK(subscriber.next_event_args() == Value{1});
  }
  SUBCASE("and refuses") {
    gate.answer = realm::Refusal{realm::error::kNotAuthorized, "no"};
    realm.retry_held(publisher.id);
    CHECK(publisher.next_error() == "wamp.error.not_authorized");
  }
  CHECK(subscriber.next_event_args() == Value{2});
  CHECK_FALSE(publisher.paused);
}

}  // namespace
}  // namespace spillway::test
