// A realm that takes tokens, with a provider and a background thread that the test drives.
#pragma once

#include <deque>

#include "auth/auth_service.hpp"
#include "support/realm_fixture.hpp"

namespace spillway::test {

inline constexpr std::int64_t kTokenEpoch = 1'700'000'000;  // the time of day as a test starts

inline std::string secret_of(const std::string& key_id) { return crypto::sha256(key_id); }

// By default it is Ann's, and lasts a minute from the start of the test.
inline std::string token_with(const Value& changes = Value::object(),
                              const std::string& key_id = "one") {
  Value claims{{"iss", "id"}, {"aud", "app"}, {"sub", "ann"}, {"exp", kTokenEpoch + 60}};
  claims.merge_patch(changes);
  const std::string body = auth::to_base64url(Value{{"alg", "HS256"}, {"kid", key_id}}.dump()) +
                           "." + auth::to_base64url(claims.dump());
  return body + "." + auth::to_base64url(crypto::hmac_sha256(secret_of(key_id), body));
}

inline auth::Settings settings_with_secret() {
  auth::Settings settings;
  const auth::Actions all = auth::Actions().set();
  settings.roles["user"] = {{{"team.{claims.team}", wamp::Match::exact, all}}};
  settings.roles["staff"] = {{{"staff", wamp::Match::exact, all}}};
  settings.users["root"] = {"trusted", "a ticket"};
  settings.issuers = {{.name = "id",
                       .audience = "app",
                       .algorithms = {auth::Algorithm::hs256},
                       .keys = {*auth::VerificationKey::from_secret(secret_of("one"))},
                       .default_role = "user"}};
  return settings;
}

inline auth::Settings settings_with_url() {
  auth::Settings settings = settings_with_secret();
  settings.issuers[0].keys.clear();
  settings.issuers[0].jwks.url = "the provider";
  return settings;
}

struct TokenRig : RealmFixture, auth::TokenServices, auth::HostCallouts {
  explicit TokenRig(const auth::Settings& initial = settings_with_secret()) : settings(initial) {
    auth.enable_tokens(*this);
    auth.start_tokens();
  }

  std::chrono::system_clock::time_point time_of_day() const override {
    return std::chrono::system_clock::time_point(std::chrono::seconds(kTokenEpoch)) +
           (clock.timers.now() - start);
  }
  void fetch(const auth::JwksUrl& /*source*/, std::chrono::milliseconds /*timeout*/,
             std::function<void(Expected<std::string>)> on_body) override {
    fetches.push_back(std::move(on_body));
  }
  void run_in_background(std::function<void()> work, std::function<void()> on_done) override {
    work();
    turns.push_back(std::move(on_done));
  }
  void start_callout(RequestId /*id*/, auth::CalloutKind /*kind*/, Value args,
                     auth::CalloutCallback /*on_result*/) override {
    callouts.push_back(std::move(args));
  }
  void cancel_callout(RequestId /*id*/) override {}

  void run_turn() {
    const auto turn = std::move(turns.front());
    turns.pop_front();
    turn();
  }
  void settle() {
    while (!turns.empty()) run_turn();
  }

  // Answers the one fetch that is under way.
  void answer(Expected<std::string> body) {
    REQUIRE(fetches.size() == 1);
    std::exchange(fetches, {}).front()(std::move(body));
    settle();
  }
  void serve(const std::vector<std::string>& key_ids) {
    Value keys = Value::array();
    for (const std::string& id : key_ids) {
      keys.push_back({{"kty", "oct"}, {"kid", id}, {"k", auth::to_base64url(secret_of(id))}});
    }
    answer(Value{{"keys", keys}}.dump());
  }

  FakeClient& present(const std::string& ticket, const Value& authid = {}) {
    FakeClient& client = connect();
    client.send_message(
        {1,
         "realm1",
         {{"roles", Value::object()}, {"authmethods", {"ticket"}}, {"authid", authid}}});
    if (client.close_request) return client;
    client.next();
    client.send_message({5, ticket, Value::object()});
    return client;
  }
  FakeClient& log_in(const std::string& ticket, const Value& authid = {}) {
    FakeClient& client = present(ticket, authid);
    settle();
    client.settle = [this] { settle(); };
    if (!client.received_nothing()) client.welcome = client.next();
    return client;
  }

  // The reason for which it was closed, or "joined", or "waiting".
  std::string state_of(const FakeClient& client) {
    if (client.close_request) return client.close_request->reason;
    return realm.find(client.id) == nullptr ? "waiting" : "joined";
  }
  std::string outcome_of(const std::string& ticket) { return state_of(log_in(ticket)); }

  const Instant start = clock.timers.now();
  auth::Settings settings;
  std::vector<std::function<void(Expected<std::string>)>> fetches;
  std::deque<std::function<void()>> turns;
  std::vector<Value> callouts;
  auth::AuthService auth{realm, *this, settings};
};

struct ProviderRig : TokenRig {
  ProviderRig() : TokenRig(settings_with_url()) {}
};

inline const std::string kDenied(realm::error::kAuthenticationDenied);
inline const std::string kTryLater(realm::error::kUnavailable);
inline const std::string kExpired(realm::reason::kTokenExpired);

}  // namespace spillway::test
