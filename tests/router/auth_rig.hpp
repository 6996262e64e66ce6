// A realm with authentication on a manual clock, configured in TOML.
#pragma once

#include "auth/auth_service.hpp"
#include "config/config.hpp"
#include "support/realm_fixture.hpp"

namespace spillway::test {

inline config::RealmConfig realm_from(const std::string& toml) {
  const auto config = config::load_config({.config = "[[realm]]\n" + toml});
  REQUIRE_MESSAGE(config, config.error().message);
  return config->realms.front();
}

inline void say_hello(FakeClient& client, Value details) {
  details["roles"] = json(R"({"callee": {"features": {"call_canceling": true}}})");
  client.send_message({1, "realm1", details});
}

inline void give_ticket(FakeClient& client, const std::string& authid, const std::string& ticket) {
  say_hello(client, {{"authid", authid}, {"authmethods", {"ticket"}}});
  if (client.close_request) return;
  REQUIRE(client.next()[0] == 4);
  client.send_message({5, ticket, Value::object()});
}

// The authrole in WELCOME, or the reason in ABORT.
inline std::string outcome(FakeClient& client) {
  if (client.close_request) return client.close_request->reason;
  client.welcome = client.next();
  return client.welcome[2]["authrole"];
}

struct AuthRealmFixture : RealmFixture, auth::HostCallouts {
  explicit AuthRealmFixture(const std::string& toml) : AuthRealmFixture(realm_from(toml)) {}
  explicit AuthRealmFixture(const config::RealmConfig& config)
      : RealmFixture(config), auth_service(realm, *this, config.auth) {}

  void reload(const std::string& toml) {
    const config::RealmConfig config = realm_from(toml);
    realm.reconfigure(config);
    auth_service.reconfigure(config.auth);
  }

  FakeClient& from(const std::string& address) {
    return connect({"websocket", address, Serializer::json});
  }

  FakeClient& embed(const std::string& role = "trusted") {
    FakeClient& client = connect({"inprocess", "", Serializer::json});
    say_hello(client, {{"authrole", role}});
    REQUIRE(outcome(client) == role);
    return client;
  }

  std::string try_ticket(const std::string& authid, const std::string& ticket,
                         const std::string& address = "192.0.2.1:1") {
    FakeClient& client = from(address);
    give_ticket(client, authid, ticket);
    return outcome(client);
  }

  // Answers the callee's next invocation, and returns its arguments.
  Value answer(FakeClient& callee, const Value& result) {
    const Value invocation = callee.next();
    REQUIRE(invocation[0] == 68);
    callee.send_message({70, invocation[1], Value::object(), Value::array({result})});
    clock.advance({});
    return invocation[4];
  }

  void start_callout(RequestId /*callout_id*/, auth::CalloutKind /*kind*/, Value /*args*/,
                     auth::CalloutCallback /*on_result*/) override {
    FAIL("these realms have no callback");
  }
  void cancel_callout(RequestId /*callout_id*/) override {}

  auth::AuthService auth_service;
};

inline const Value kNoOptions = Value::object();
inline const std::string kDenied = "wamp.error.authentication_denied";
inline const std::string kTryAgain = "wamp.error.unavailable";
inline const std::string kNotAuthorized = "wamp.error.not_authorized";

}  // namespace spillway::test
