// The authextra and the attributes that a session gets from its login.
#include "auth_rig.hpp"
#include "meta/session_api.hpp"

namespace spillway::test {
namespace {

const Value& attributes_of(AuthRealmFixture& rig, const FakeClient& client) {
  const realm::Session* session = rig.realm.find(client.id);
  REQUIRE(session != nullptr);
  return session->attributes;
}

std::string ada_in(const std::string& department) {
  return "user = [{authid = 'ada', role = 'trusted', ticket = 'open', extra = {department = '" +
         department + "'}}]";
}

const Value kBoast = json(R"({"department": "board", "authextra": {"floor": 9}})");

TEST_CASE("in a realm without roles HELLO gives the attributes, but never the identity") {
  AuthRealmFixture rig("");
  FakeClient& client = rig.join(R"({"roles": {}, "authmethods": ["anonymous"], "authrole": "king",
      "department": "sales",
      "authextra": {"floor": 9, "teams": ["a", "b"], "authid": "eve", "nested": {"a": 1}}})");
  CHECK(attributes_of(rig, client) ==
        json(R"({"department": "sales", "floor": 9, "teams": ["a", "b"]})"));
  CHECK(attributes_of(rig, rig.join()).is_null());
}

TEST_CASE("a HELLO that says too much of its client is refused") {
  AuthRealmFixture rig("");
  const std::string text(20'000, 'a');
  for (const Value& details : {Value{{"a", text}}, Value{{"authextra", {{"a", {{"b", text}}}}}},
                               Value{{"a", std::vector<int>(1000)}}}) {
    FakeClient& client = rig.connect();
    say_hello(client, details);
    CHECK(outcome(client) == "spillway.error.limit_exceeded");
  }
}

TEST_CASE("a configured user's attributes are its extra, and follow a reload") {
  AuthRealmFixture rig(ada_in("sales"));
  FakeClient& ada = rig.connect();
  Value hello = kBoast;
  hello.update({{"authid", "ada"}, {"authmethods", {"ticket"}}});
  say_hello(ada, hello);
  ada.next();
  ada.send_message({5, "open", kNoOptions});
  REQUIRE(outcome(ada) == "trusted");
  CHECK(ada.welcome[2]["authextra"] == json(R"({"department": "sales"})"));
  CHECK(attributes_of(rig, ada) == json(R"({"department": "sales"})"));
  rig.reload(ada_in("legal"));
  CHECK(attributes_of(rig, ada) == json(R"({"department": "legal"})"));
}

TEST_CASE("an authenticator gives attributes in its extra, which a reload keeps") {
  const std::string config = R"(role = [{name = "clerk"}]
      authenticator = [{procedure = "app.login", methods = ["anonymous"]}])";
  AuthRealmFixture rig(config);
  FakeClient& service = rig.embed();
  service.register_procedure("app.login");
  FakeClient& client = rig.connect();
  say_hello(client, kBoast);
  rig.answer(service, json(R"({"role": "clerk", "extra": {"department": "sales"}})"));
  rig.reload(config);
  CHECK(attributes_of(rig, client) == json(R"({"department": "sales"})"));
}

TEST_CASE("once a realm has roles, nothing that HELLO gave is believed") {
  AuthRealmFixture rig("");
  const auto boast = [&](const char* transport) -> FakeClient& {
    FakeClient& client = rig.connect({transport, "test", Serializer::json});
    say_hello(client, kBoast);
    return client;
  };
  std::vector clients{&boast("websocket"), &boast("inprocess")};
  for (FakeClient* client : clients) CHECK(attributes_of(rig, *client)["floor"] == 9);
  rig.reload("role = [{name = 'clerk'}]\nauth.anonymous = 'clerk'");
  clients.insert(clients.end(), {&boast("websocket"), &boast("inprocess")});
  for (FakeClient* client : clients) {
    CHECK(attributes_of(rig, *client).is_null());
    CHECK(rig.realm.find(client->id)->authextra.is_null());
  }
}

TEST_CASE("only those with the right see a session's authextra, and never what its HELLO held") {
  const std::string watch =
      "permission = [{uri = 'wamp.', match = 'prefix', allow = ['subscribe', 'call']}]";
  AuthRealmFixture rig(ada_in("sales") + "\nrole = [{name = 'watcher', " + watch +
                       "}, {name = 'auditor', read_authextra = true, " + watch + "}]");
  meta::SessionApi api(rig.realm);
  FakeClient& watcher = rig.embed("watcher");
  FakeClient& auditor = rig.embed("auditor");
  FakeClient& host = rig.embed();
  watcher.subscribe("wamp.session.on_join");
  auditor.subscribe("wamp.session.", {{"match", "prefix"}});
  host.subscribe("wamp.session.on_join");

  FakeClient& ada = rig.connect();
  say_hello(ada, json(R"({"authid": "ada", "authmethods": ["ticket"], "authextra": {"otp": 1}})"));
  ada.send_message({5, "open", kNoOptions});
  for (FakeClient* reader : {&watcher, &auditor, &host}) {
    const Value joined = reader->next_event_args()[0];
    CHECK(reader->received_nothing());
    CHECK(joined["authid"] == "ada");
    CHECK(joined.value("authextra", Value()) ==
          (reader == &watcher ? Value() : json(R"({"department": "sales"})")));
    CHECK(reader->call("wamp.session.get", {ada.id}) == joined);
  }
}

TEST_CASE("an authextra that a monitor might not take is left out, and the join is announced") {
  AuthRealmFixture rig(R"(role = [{name = "clerk"}]
      authenticator = [{procedure = "app.login", methods = ["anonymous"]}])");
  meta::SessionApi api(rig.realm);
  FakeClient& service = rig.embed();
  FakeClient& monitor = rig.embed();
  service.register_procedure("app.login");
  monitor.subscribe("wamp.session.on_join");
  for (const Value& value : {Value(std::string(20'000, 'a')), json("[[[[[[[[1]]]]]]]]")}) {
    FakeClient& client = rig.connect();
    say_hello(client, Value::object());
    rig.answer(service, {{"role", "clerk"}, {"extra", {{"a", value}}}});
    CHECK(outcome(client) == "clerk");
    CHECK(client.welcome[2]["authextra"]["a"] == value);
    CHECK_FALSE(monitor.next_event_args()[0].contains("authextra"));
  }
}

}  // namespace
}  // namespace spillway::test
