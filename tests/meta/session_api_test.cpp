#include "meta/session_api.hpp"

#include "support/realm_fixture.hpp"

namespace spillway::test {
namespace {

struct WithSessionApi : RealmFixture {
  meta::SessionApi api{realm};
  FakeClient& admin = join();
};

TEST_CASE_FIXTURE(WithSessionApi, "however a session ends, on_leave follows its on_join") {
  admin.subscribe("wamp.session.on_join");
  admin.subscribe("wamp.session.on_leave");
  auto& client = join(R"({"roles": {}, "authid": "ticker"})");
  CHECK(admin.inbox.front()->kind() == FrameKind::meta_event);
  CHECK(admin.next_event_args()[0]["session"] == client.id);

  SUBCASE("GOODBYE") { client.send_json(R"([6, {}, "wamp.close.close_realm"])"); }
  SUBCASE("a violation") { client.send_json("[2, 1, {}]"); }
  SUBCASE("a lost connection") { client.disconnect(); }
  SUBCASE("eviction") { realm.on_evicted(client.id, policy::LimitKind::max_events, 1); }
  client.disconnect();
  CHECK(admin.next_event_args() == Value{client.id, "ticker", "anonymous"});
  CHECK(admin.received_nothing());
}

TEST_CASE_FIXTURE(WithSessionApi, "count, list and get know the sessions that have joined") {
  connect();
  CHECK(admin.call("wamp.session.count") == 1);
  CHECK(admin.call("wamp.session.count", json(R"([["admin"]])")) == 0);
  CHECK(admin.call("wamp.session.list", json(R"([["anonymous"]])")) == Value{admin.id});
  CHECK(admin.call("wamp.session.get", {admin.id})["transport"]["type"] == "websocket");
  CHECK(admin.call("wamp.session.get", {static_cast<double>(admin.id)})["session"] == admin.id);
  CHECK(admin.call_error("wamp.session.get", {1}) == "wamp.error.no_such_session");
}

TEST_CASE_FIXTURE(WithSessionApi, "kill ends another session with the given reason") {
  auto& victim = join();
  CHECK(admin.call_error("wamp.session.kill", {admin.id}) == "wamp.error.no_such_session");
  CHECK(admin.call_error("wamp.session.kill", {victim.id}, {{"reason", "no uri"}}) ==
        "wamp.error.invalid_uri");
  admin.call("wamp.session.kill", {victim.id}, {{"reason", "app.bye"}, {"message", "enough"}});
  CHECK(victim.close_request.value().reason == "app.bye");
  CHECK(victim.close_request.value().message == "enough");
}

TEST_CASE_FIXTURE(WithSessionApi, "wrong arguments get a message that names the cause") {
  const auto message_for = [&](const char* args, const char* kwargs) {
    const Value error =
        admin.ask(48, Value::object(), "wamp.session.get", json(args), json(kwargs));
    CHECK(error[4] == "wamp.error.invalid_argument");
    return error[5][0].get<std::string>();
  };
  CHECK(message_for("[]", "{}") == "wamp.session.get needs session");
  CHECK(message_for("[1.5]", "{}") == "session must be a whole number from 0 to 2^53");
  CHECK(message_for("[1, 2]", "{}") == "wamp.session.get takes at most 1 arguments, not 2");
  CHECK(message_for("[1]", R"({"session": 1})") == "session is given both by position and by name");
  CHECK(message_for("[1]", R"({"x": 1})") == R"(wamp.session.get has no argument "x")");
  CHECK(admin.call_error("wamp.nothing") == "wamp.error.no_such_procedure");
}

}  // namespace
}  // namespace spillway::test
