// The errors that a client gets when its authenticator or authorizer is absent or fails.
#include "auth_rig.hpp"

namespace spillway::test {
namespace {

using namespace std::chrono_literals;

struct DynamicLogins : AuthRealmFixture {
  explicit DynamicLogins(const std::string& forward, const std::string& timeout = "5s")
      : AuthRealmFixture(
            "role = [{name = 'clerk'}]\nauth = {max_failures = 6, timeout = '" + timeout +
            "'}\nauthenticator = [{procedure = 'app.login', forward_errors = " + forward +
            ", methods = ['ticket', 'wampcra', 'cryptosign', 'anonymous']}]") {}

  FakeClient& start_service() {
    FakeClient& service = embed();
    service.register_procedure("app.login");
    return service;
  }

  FakeClient& start_login() {
    FakeClient& client = from("192.0.2.1:1");
    give_ticket(client, "ada", "open");
    return client;
  }

  policy::CloseRequest raise(FakeClient& service, const std::string& uri, const Value& args,
                             const Value& kwargs = Value::object()) {
    FakeClient& client = start_login();
    service.send_message({8, 68, service.next()[1], kNoOptions, uri, args, kwargs});
    clock.advance({});
    REQUIRE(client.close_request);
    return *client.close_request;
  }
};

TEST_CASE("every method says try again while its authenticator is not registered") {
  DynamicLogins rig("true");
  for (const std::string method : {"ticket", "wampcra", "cryptosign", "anonymous"}) {
    FakeClient& client = rig.connect();
    say_hello(client, {{"authid", "ada"}, {"authmethods", {method}}});
    rig.clock.advance({});
    if (method != "anonymous") {
      REQUIRE(client.next()[0] == 4);
      client.send_message({5, "00", kNoOptions});
      rig.clock.advance({});
    }
    CHECK(outcome(client) == kTryAgain);
  }
}

TEST_CASE("an authenticator that leaves or cannot work now costs no failed login") {
  DynamicLogins rig("false");
  for (int round = 0; round < 7; ++round) {
    FakeClient& service = rig.start_service();
    CHECK(rig.raise(service, "wamp.error.unavailable", Value::array()).reason == kTryAgain);
    FakeClient& client = rig.start_login();
    service.disconnect();
    rig.clock.advance({});
    CHECK(outcome(client) == kTryAgain);
  }
  FakeClient& service = rig.start_service();
  FakeClient& client = rig.start_login();
  rig.answer(service, "clerk");
  CHECK(outcome(client) == "clerk");
}

TEST_CASE("an authenticator that outlasts hello_timeout means try again") {
  DynamicLogins rig("false", "1h");
  rig.start_service();
  FakeClient& client = rig.start_login();
  rig.clock.advance(rig.limits.hello_timeout);
  CHECK(outcome(client) == kTryAgain);
}

TEST_CASE("an authenticator's error stays hidden by default") {
  DynamicLogins rig("false");
  const auto told = rig.raise(rig.start_service(), "app.error.expired", {"renew it"});
  CHECK(told.reason == kDenied);
  CHECK(told.message == "the login was not accepted");
}

TEST_CASE("with forward_errors the client gets the error, and it counts as a failed login") {
  DynamicLogins rig("true");
  FakeClient& service = rig.start_service();
  const auto told = rig.raise(service, "app.error.expired", {"renew it"});
  CHECK(told.reason == "app.error.expired");
  CHECK(told.message == "renew it");
  CHECK(rig.raise(service, "app.a", Value::array(), {{"message", "named"}}).message == "named");
  CHECK(rig.raise(service, "app.b", {std::string(2000, 'a')}).message.empty());
  CHECK(rig.raise(service, "app.c", Value::array({7})).reason == "app.c");
  CHECK(rig.raise(service, "not a uri", Value::array()).reason == kDenied);
  CHECK(rig.raise(service, "wamp.error.runtime_error", {"db password"}).message ==
        "the login was not accepted");

  const auto& counted = rig.realm.message_sender().counters().refused_logins;
  CHECK(counted.size() == 1);
  CHECK(counted.at(kDenied) == 6);
  CHECK(outcome(rig.start_login()) == "spillway.error.too_many_failures");
}

TEST_CASE("an absent authorizer says try again, and its silence is not remembered") {
  AuthRealmFixture rig("role = [{name = 'clerk', authorizer = 'app.may'}]");
  FakeClient& clerk = rig.embed("clerk");
  const auto check_try_again_after = [&](const std::function<void()>& fault) {
    clerk.send_message({32, ++clerk.last_request, kNoOptions, "news"});
    fault();
    rig.clock.advance({});
    const Value error = clerk.next();
    CHECK(error[4] == "wamp.error.authorization_failed");
    CHECK(error[5][0] == "the authorizer is not available: try again later");
  };
  check_try_again_after([] {});
  FakeClient& first = rig.embed();
  first.register_procedure("app.may");
  check_try_again_after([&] { rig.clock.advance(5s); });
  check_try_again_after([&] { first.disconnect(); });

  FakeClient& second = rig.embed();
  second.register_procedure("app.may");
  clerk.send_message({32, ++clerk.last_request, kNoOptions, "news"});
  rig.answer(second, true);
  CHECK(clerk.next()[0] == 33);
}

}  // namespace
}  // namespace spillway::test
