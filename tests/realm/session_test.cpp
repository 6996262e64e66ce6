#include "support/realm_fixture.hpp"

namespace spillway::test {
namespace {

using Kind = policy::CloseRequest::Kind;

TEST_CASE_FIXTURE(RealmFixture, "WELCOME gives the session's id and the router's roles") {
  auto& client = join();
  CHECK(client.welcome[1] == number(client.id));
  CHECK(client.welcome[2]["roles"]["broker"]["features"]["pattern_based_subscription"] == true);
  CHECK(client.welcome[2]["authrole"] == "anonymous");
}

TEST_CASE_FIXTURE(RealmFixture, "a session must begin with a HELLO that has roles") {
  for (const char* first : {R"([32, 1, {}, "a"])", R"([6, {}, "a"])", R"([1, "realm1", {}])"}) {
    auto& client = connect();
    client.send_json(first);
    CHECK(client.close_request.value().reason == "wamp.error.protocol_violation");
  }
}

TEST_CASE_FIXTURE(RealmFixture, "a message that no client may send aborts its session") {
  for (const char* message : {R"([1, "realm1", {}])", "[2, 1, {}]", "[36, 1, 1, {}]", "[50, 1, {}]",
                              R"([8, 48, 1, {}, "a"])"}) {
    auto& client = join();
    client.register_procedure("p");
    client.send_json(message);
    CHECK(client.close_request.value().kind == Kind::abort);
    client.send_json(R"([32, 9, {}, "a"])");
    CHECK(client.received_nothing());
  }
}

TEST_CASE_FIXTURE(RealmFixture, "GOODBYE is answered, and ABORT is not") {
  auto &leaving = join(), &aborting = join();
  leaving.send_json(R"([6, {}, "wamp.close.close_realm"])");
  aborting.send_json(R"([3, {}, "app.broken"])");
  CHECK(leaving.close_request.value().reason == "wamp.close.goodbye_and_out");
  CHECK(aborting.close_request.value().kind == Kind::none);
  CHECK(realm.sessions().empty());
}

TEST_CASE("request ids must be in sequence only where the realm asks for it") {
  for (const bool strict : {false, true}) {
    RealmFixture conversation({.sequential_ids = strict});
    auto& client = conversation.join();
    client.subscribe("a");
    client.publish("a");
    client.send_json(R"([32, 4, {}, "b"])");
    CHECK(client.close_request.has_value() == strict);
  }
}

TEST_CASE_FIXTURE(RealmFixture, "a shutdown lets backlogs drain, and admits nobody") {
  auto& client = join();
  realm.shut_down();
  CHECK(client.close_request.value().kind == Kind::goodbye_after_drain);
  auto& late = connect();
  late.send_json(R"([1, "realm1", {"roles": {}}])");
  CHECK(late.close_request.value().reason == "wamp.close.system_shutdown");
  CHECK(connect({"inprocess"}).close_request.value().reason == "wamp.close.system_shutdown");
}

struct DeferringFilter : realm::RequestFilter {
  realm::Decision check(realm::Session& /*session*/, const realm::AccessRequest& request) override {
    return request.uri == "guarded" ? decision : realm::Allow{};
  }
  realm::Decision decision = realm::Defer{};
};

TEST_CASE_FIXTURE(RealmFixture, "a session's messages keep their order while a filter defers") {
  DeferringFilter filter;
  realm.add_filter(filter);
  auto &subscriber = join(), &publisher = join();
  subscriber.subscribe("", {{"match", "prefix"}});
  publisher.publish("guarded", {1}, {{"acknowledge", true}});
  publisher.publish("free", {2});
  CHECK(publisher.paused);
  CHECK(subscriber.received_nothing());

  SUBCASE("and allows") {
    filter.decision = realm::Allow{};
    realm.retry_deferred(publisher.id);
    CHECK(subscriber.next_event_args() == Value{1});
  }
  SUBCASE("and refuses") {
    filter.decision = realm::WampError{realm::error::kNotAuthorized, "no"};
    realm.retry_deferred(publisher.id);
    CHECK(publisher.next_error() == "wamp.error.not_authorized");
  }
  CHECK(subscriber.next_event_args() == Value{2});
  CHECK_FALSE(publisher.paused);
}

}  // namespace
}  // namespace spillway::test
