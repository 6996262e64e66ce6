// Logins, permissions and reloads, tested with fake clients.
#include "auth_rig.hpp"
#include "meta/testament_api.hpp"

namespace spillway::test {
namespace {

using namespace std::chrono_literals;
using doctest::Contains;

const std::string kTooMany = "spillway.error.too_many_failures";
const Value kPrefix{{"match", "prefix"}};
const Value kAcknowledge{{"acknowledge", true}};

const std::string kUsers = R"(
  role = [{name = "clerk"}]
  user = [{authid = "ada", role = "clerk", ticket = "open", secret = "pw", salt = "0a1b2c3d"}]
)";
const std::string kAuthenticator = R"(
  role = [{name = "clerk", permission = [{uri = "", match = "prefix", allow = ["register", "call"]}]}]
  authenticator = [{procedure = "app.login", methods = ["ticket", "wampcra"]}]
)";
const std::string kAuthorizer = R"(role = [{name = "clerk", authorizer = "app.may"}])";

std::string role_with(const std::string& permissions) {
  return "role = [{name = 'clerk', permission = [" + permissions + "]}]\n";
}

TEST_CASE("a wrong ticket and an unknown user get the same answer") {
  AuthRealmFixture rig(kUsers);
  CHECK(rig.try_ticket("ada", "open") == "clerk");
  CHECK(rig.try_ticket("ada", "ope") == kDenied);
  const std::string message = rig.clients.back().close_request->message;
  for (const char* ticket : {"open", "", "nobody's secret"}) {
    CHECK(rig.try_ticket("eve", ticket) == kDenied);
    CHECK(rig.clients.back().close_request->message == message);
  }
}

TEST_CASE("an unknown user's challenge has a steady salt like a real one") {
  AuthRealmFixture rig(kUsers);
  const auto challenge_of = [&](const char* authid) {
    FakeClient& client = rig.connect();
    say_hello(client, {{"authid", authid}, {"authmethods", {"wampcra"}}});
    return client.next()[2];
  };
  const Value real = challenge_of("ada");
  const Value decoy = challenge_of("eve");
  CHECK(decoy["salt"] == challenge_of("eve")["salt"]);
  CHECK(decoy["salt"] != real["salt"]);
  CHECK(decoy["salt"].get<std::string>().size() == 8);
  CHECK(decoy["iterations"] == real["iterations"]);
  CHECK(json(decoy["challenge"].get<std::string>())["authrole"] ==
        json(real["challenge"].get<std::string>())["authrole"]);
}

TEST_CASE("failed logins make their origin wait, and nobody else") {
  AuthRealmFixture rig(kUsers + "auth = {max_failures = 2, failure_window = '10s'}");
  FakeClient& early = rig.from("[2001:db8::9]:1");
  say_hello(early, {{"authid", "ada"}, {"authmethods", {"ticket"}}});
  for (const char* authid : {"ada", "eve"}) {
    CHECK(rig.try_ticket(authid, "a", "[2001:db8::1]:1") == kDenied);
    CHECK(rig.try_ticket(authid, "b", "[2001:db8::2]:2") == kDenied);
    CHECK(rig.try_ticket(authid, "open", "[2001:db8::3]:3") == kTooMany);
  }
  early.send_message({5, "open", kNoOptions});
  CHECK(outcome(early) == kTooMany);
  CHECK(rig.try_ticket("ada", "open", "[2001:db8:1::1]:1") == "clerk");
  rig.clock.advance(5s);
  CHECK(rig.try_ticket("ada", "open", "[2001:db8::1]:1") == "clerk");

  for (int name = 0; name < 20; ++name) CHECK(rig.try_ticket(std::to_string(name), "x") == kDenied);
  CHECK(rig.try_ticket("another", "x") == kTooMany);
}

TEST_CASE("a login that stalls or strays is ended") {
  AuthRealmFixture rig(kUsers);
  FakeClient& stalled = rig.connect();
  FakeClient& hasty = rig.connect();
  for (FakeClient* client : {&stalled, &hasty}) {
    say_hello(*client, {{"authid", "ada"}, {"authmethods", {"ticket"}}});
  }
  hasty.publish("news");
  CHECK(outcome(hasty) == "wamp.error.protocol_violation");
  rig.clock.advance(rig.limits.hello_timeout - 1ms);
  CHECK_FALSE(stalled.close_request);
  rig.clock.advance(1ms);
  CHECK(outcome(stalled) == "wamp.error.authentication_failed");
}

TEST_CASE("a remote client cannot name its own role") {
  AuthRealmFixture rig(kUsers + "auth.anonymous = 'clerk'");
  FakeClient& client = rig.connect();
  say_hello(client, {{"authid", "ada"}, {"authrole", "trusted"}});
  CHECK(outcome(client) == "clerk");
  CHECK(client.welcome[2]["authid"] == std::to_string(number(client.id)));
}

TEST_CASE("an authenticator that is missing or slow means try again, and a wrong one denial") {
  AuthRealmFixture rig(kAuthenticator);
  const auto attempt = [&]() -> FakeClient& {
    FakeClient& client = rig.connect();
    give_ticket(client, "ada", "open");
    rig.clock.advance({});
    return client;
  };
  for (int n = 0; n < 20; ++n) CHECK(outcome(attempt()) == kTryAgain);

  FakeClient& service = rig.embed();
  service.register_procedure("app.login");
  FakeClient& waiting = attempt();
  rig.clock.advance(5s);
  CHECK(outcome(waiting) == kTryAgain);
  CHECK(rig.answer(service, "clerk")[2]["ticket"] == "open");
  CHECK(service.next()[0] == 69);

  for (const char* wrong : {"null", "true", "{}", R"("king")", R"("trusted")",
                            R"({"role": "clerk", "realm": "other"})"}) {
    FakeClient& client = attempt();
    rig.answer(service, json(wrong));
    CHECK_MESSAGE(outcome(client) == kDenied, wrong);
  }
  FakeClient& client = attempt();
  rig.answer(service, "clerk");
  CHECK(outcome(client) == "clerk");
}

TEST_CASE("no pattern grants an authenticator's procedure") {
  AuthRealmFixture rig(kAuthenticator);
  FakeClient& clerk = rig.embed("clerk");
  CHECK(clerk.ask(64, kNoOptions, "app.login")[4] == kNotAuthorized);
  CHECK(clerk.call_error("app.login") == kNotAuthorized);
  clerk.register_procedure("app.", kPrefix);
  FakeClient& client = rig.connect();
  give_ticket(client, "ada", "open");
  rig.clock.advance({});
  CHECK(clerk.received_nothing());
  CHECK(outcome(client) == kTryAgain);
}

TEST_CASE("the most specific permission decides, also on what a pattern yields") {
  AuthRealmFixture rig(role_with(R"(
    {uri = "", match = "prefix", allow = ["subscribe"]},
    {uri = "hr.", match = "prefix", allow = []},
    {uri = "hr..public", match = "wildcard", allow = ["subscribe"]},
    {uri = "hr.pay.public", allow = []})"));
  FakeClient& clerk = rig.embed("clerk");
  FakeClient& host = rig.embed();
  clerk.subscribe("", kPrefix);
  for (const auto& [topic, allowed] : std::map<std::string, bool>{
           {"news", true}, {"hr.pay", false}, {"hr.jobs.public", true}, {"hr.pay.public", false}}) {
    const std::string shown = topic;
    INFO(shown);
    host.publish(topic);
    CHECK(std::exchange(clerk.inbox, {}).size() == (allowed ? 1 : 0));
    CHECK(rig.embed("clerk").ask(32, kNoOptions, topic)[0] == (allowed ? 33 : 8));
  }
  rig.realm.broker().publish_meta("wamp.session.on_join", Value::array());
  CHECK(clerk.received_nothing());
  CHECK(clerk.ask(32, kPrefix, "hr.jobs.public")[4] == kNotAuthorized);
  CHECK(clerk.ask(32, Value{{"match", "wildcard"}}, "hr..public")[0] == 33);
  CHECK(clerk.ask(32, Value{{"match", "wildcard"}}, "hr..private")[0] == 8);
  CHECK(clerk.ask(16, kAcknowledge, "news")[4] == kNotAuthorized);
}

TEST_CASE("a permission can disclose who publishes and calls") {
  AuthRealmFixture rig(role_with("{uri = 'a', allow = ['publish', 'call'], disclose = true}"));
  FakeClient& host = rig.embed();
  FakeClient& clerk = rig.embed("clerk");
  host.subscribe("a");
  host.register_procedure("a");
  clerk.publish("a");
  CHECK(host.next()[3]["publisher_authrole"] == "clerk");
  clerk.send_message({48, 9, kNoOptions, "a"});
  CHECK(host.next()[3]["caller"] == number(clerk.id));
}

TEST_CASE("messages keep their order behind an authorizer, which rules on each") {
  AuthRealmFixture rig(kAuthorizer);
  FakeClient& service = rig.embed();
  FakeClient& reader = rig.embed();
  FakeClient& clerk = rig.embed("clerk");
  service.register_procedure("app.may");
  reader.subscribe("news");
  for (const int n : {1, 2, 3, 4}) clerk.publish("news", Value::array({n}));
  CHECK(clerk.paused);
  const Value args = rig.answer(service, true);
  CHECK(args[0]["session"] == number(clerk.id));
  CHECK(Value::array({args[1], args[2], args[3]}) == json(R"(["news", "publish", {}])"));
  rig.answer(service, false);
  rig.answer(service, {{"allow", true}, {"cache", true}});
  for (const int n : {1, 3, 4}) CHECK(reader.next_event_args()[0] == n);
  CHECK(service.received_nothing());
  CHECK_FALSE(clerk.paused);
}

TEST_CASE("an authorizer that is missing, wrong or slow means denial") {
  AuthRealmFixture rig(kAuthorizer);
  FakeClient& service = rig.embed();
  FakeClient& clerk = rig.embed("clerk");
  const auto is_denied_after = [&](const std::function<void()>& wait) {
    clerk.publish("news", Value::array(), kAcknowledge);
    wait();
    return clerk.next_error() == "wamp.error.authorization_failed";
  };
  CHECK(is_denied_after([&] { rig.clock.advance({}); }));
  service.register_procedure("app.may");
  CHECK(is_denied_after([&] { rig.answer(service, "yes"); }));
  CHECK(is_denied_after([&] { rig.answer(service, {{"allow", 1}}); }));
  CHECK(is_denied_after([&] { rig.clock.advance(5s); }));
}

TEST_CASE("an authorizer rules on patterns only where the role says so") {
  AuthRealmFixture rig(kAuthorizer);
  FakeClient& host = rig.embed();
  FakeClient& clerk = rig.embed("clerk");
  host.register_procedure("app.may");
  CHECK(clerk.ask(32, kPrefix, "a.")[4] == kNotAuthorized);

  rig.reload(R"([[realm.role]]
    name = "clerk"
    authorizer = "app.may"
    authorizer_decides_patterns = true
    permission = [{uri = "a.secret", allow = []}])");
  clerk.send_message({32, 7, kPrefix, "a."});
  CHECK(rig.answer(host, true)[3] == kPrefix);
  CHECK(clerk.next()[0] == 33);
  host.publish("a.secret");
  host.publish("a.open");
  CHECK(clerk.next()[3]["topic"] == "a.open");
}

TEST_CASE("a testament that the authorizer allowed is published") {
  AuthRealmFixture rig(kAuthorizer);
  meta::TestamentApi testaments(rig.realm);
  FakeClient& host = rig.embed();
  FakeClient& clerk = rig.embed("clerk");
  host.register_procedure("app.may");
  host.subscribe("gone");
  clerk.send_json(R"([48, 1, {}, "wamp.session.add_testament", ["gone", [7], {}]])");
  CHECK(rig.answer(host, true)[1] == "gone");
  CHECK(clerk.next()[0] == 50);
  clerk.disconnect();
  CHECK(host.next_event_args()[0] == 7);
}

TEST_CASE("a reload revokes what a role has lost, and nothing else") {
  const std::string kept = "{uri = 'kept', allow = ['subscribe']},";
  AuthRealmFixture rig(role_with(kept + "{uri = 'lost', allow = ['subscribe', 'register']}"));
  FakeClient& host = rig.embed();
  FakeClient& clerk = rig.embed("clerk");
  clerk.subscribe("kept");
  clerk.subscribe("lost");
  clerk.register_procedure("lost");
  rig.reload(role_with(kept));
  host.publish("lost", Value::array({1}));
  host.publish("kept", Value::array({2}));
  CHECK(clerk.next_event_args()[0] == 2);
  CHECK(host.call_error("lost") == "wamp.error.no_such_procedure");
}

TEST_CASE("a reload ends sessions and logins whose credentials are gone") {
  const auto with_ticket = [](const std::string& ticket) {
    return "user = [{authid = 'ada', role = 'trusted', ticket = '" + ticket + "'}]";
  };
  AuthRealmFixture rig("");
  FakeClient& anonymous = rig.join();
  rig.reload(with_ticket("old"));
  CHECK(outcome(anonymous) == kNotAuthorized);

  CHECK(rig.try_ticket("ada", "old") == "trusted");
  FakeClient& ada = rig.clients.back();
  FakeClient& halfway = rig.connect();
  say_hello(halfway, {{"authid", "ada"}, {"authmethods", {"ticket"}}});
  rig.reload(with_ticket("old"));
  CHECK_FALSE(ada.close_request);
  rig.reload(with_ticket("new"));
  CHECK(outcome(ada) == kNotAuthorized);
  halfway.send_message({5, "old", kNoOptions});
  CHECK(outcome(halfway) == kDenied);
}

TEST_CASE("a role's policy replaces the realm's, and a reload keeps the client's choice") {
  const auto limited_to = [](const std::string& limit) {
    return "role = [{name = 'clerk', slow_client = {policy = 'drop_oldest', max_events = " + limit +
           "}}]";
  };
  AuthRealmFixture rig(limited_to("10"));
  FakeClient& plain = rig.embed("clerk");
  FakeClient& choosy = rig.connect({"inprocess", "", Serializer::json});
  say_hello(choosy, json(R"({"authrole": "clerk",
      "authextra": {"slow_client": {"policy": "conflate", "max_events": 50}}})"));
  CHECK(rig.embed().slow_client.policy == Policy::notify);
  CHECK(choosy.slow_client.max_events == 10);
  rig.reload(limited_to("100"));
  CHECK(plain.slow_client.max_events == 100);
  CHECK(choosy.slow_client.policy == Policy::conflate);
  CHECK(choosy.slow_client.max_events == 50);
}

TEST_CASE("a wrong security setting is named, and no secret is") {
  const std::string ada = "[[realm.user]]\nauthid = 'ada'\nrole = 'trusted'\n";
  for (const auto& [toml, cause] : std::map<std::string, const char*>{
           {ada + "ticket = 24680", "ticket: expected a string"},
           {ada + "ticket = '24680'\nticket_env = 'A'", "give one of"},
           {ada + "ticket_env = 'SPILLWAY_UNSET_24680'", "is not set"},
           {ada + "public_keys = ['24680']", "64 hex digits"},
           {ada + "derived_key = '24680'\nsalt = 's'", "32 bytes in base64"},
           {ada + "ticket = 24680246802468024680246", "is every string in quotes"},
           {ada, "it needs a ticket"},
           {ada + "uid = 1\nextra = '24680'", "extra: expected a dictionary"},
           {ada + "uid = 1\nextra.a = '" + std::string(20'000, 'a') + "'", "may have 16384 bytes"},
           {(ada + "uid = 1\n").append(ada).append("uid = 2"), "listed twice"},
           {"user = [{authid = 'a', role = 'b', uid = 1}]", "no role \"b\""},
           {kUsers + "auth.anonymous = 'trusted'", "no [[realm.role]]"},
           {role_with("{uri = 'a', allow = ['read']}"), "not \"read\""},
           {role_with("{uri = 'a.*', allow = []}"), "leave out the *"},
           {role_with("{uri = 'a', allow = ['register']}") +
                "auth.anonymous = 'clerk'\nauthenticator = {procedure = 'a', methods = ['tls']}",
            "anyone could take over"}}) {
    const auto config = config::load_config({.config = "[[realm]]\n" + toml});
    const std::string shown = toml;
    REQUIRE_FALSE_MESSAGE(config, shown);
    CHECK(doctest::String(config.error().message.c_str()) == Contains(cause));
    CHECK(config.error().message.find("24680") == std::string::npos);
  }
}

}  // namespace
}  // namespace spillway::test
