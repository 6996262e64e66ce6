// A token's time, its refresh, the limits on failures and on waiting, and reloads.
#include "auth/token_rig.hpp"

namespace spillway::test {

using namespace std::chrono_literals;

TEST_CASE_FIXTURE(TokenRig, "exp and nbf are checked with a leeway") {
  CHECK(outcome_of(token_with({{"exp", kTokenEpoch - 9}})) == "joined");
  CHECK(outcome_of(token_with({{"exp", kTokenEpoch - 10}})) == kDenied);
  CHECK(outcome_of(token_with({{"nbf", kTokenEpoch + 10}})) == "joined");
  CHECK(outcome_of(token_with({{"nbf", kTokenEpoch + 11}})) == kDenied);
  CHECK(outcome_of(token_with({{"exp", 1e300}})) == "joined");
  CHECK(outcome_of(token_with({{"exp", -1e300}})) == kDenied);
}

TEST_CASE_FIXTURE(TokenRig, "a session lasts until exp, and is then closed without GOODBYE") {
  FakeClient& ann = log_in(token_with());
  FakeClient& late = log_in(token_with({{"exp", kTokenEpoch - 4}}));
  clock.advance(5s);
  CHECK(state_of(late) == "joined");
  clock.advance(1s);
  CHECK(state_of(late) == kExpired);
  clock.advance(53s);
  CHECK(state_of(ann) == "joined");
  clock.advance(1s);
  REQUIRE(state_of(ann) == kExpired);
  CHECK(ann.close_request->omits_message);
  CHECK(ann.close_request->parks);
}

TEST_CASE_FIXTURE(TokenRig, "a refresh takes only a newer token for the same authid") {
  FakeClient& ann = log_in(token_with({{"iat", kTokenEpoch}}));
  const Value later{{"exp", kTokenEpoch + 120}};
  for (const std::string& token :
       {token_with({{"exp", kTokenEpoch + 120}, {"sub", "bob"}}), token_with(later, "forged"),
        token_with({{"exp", kTokenEpoch + 120}, {"iat", kTokenEpoch - 1}}),
        token_with({{"exp", kTokenEpoch + 59}}), std::string("text")}) {
    CHECK(ann.call_error("spillway.session.refresh", {token}) == kDenied);
  }
  CHECK(ann.call("spillway.session.refresh", {token_with(later)}) ==
        Value{{"authrole", "user"}, {"expires_in_ms", 120'000}});
  clock.advance(119s);
  CHECK(state_of(ann) == "joined");
  clock.advance(1s);
  CHECK(state_of(ann) == kExpired);

  CHECK(log_in("a ticket", "root").call_error("spillway.session.refresh", {token_with()}) ==
        "wamp.error.invalid_argument");
}

TEST_CASE_FIXTURE(TokenRig, "a refresh applies the new token's role and claims") {
  FakeClient& ann = log_in(token_with({{"team", {"a", "b"}}}));
  ann.subscribe("team.a");
  ann.subscribe("team.b");
  const auto subscriptions = [&] { return realm.broker().subscription_count(*realm.find(ann.id)); };
  ann.call("spillway.session.refresh", {token_with({{"team", {"b", "c"}}})});
  CHECK(subscriptions() == 1);
  ann.subscribe("team.c");
  ann.call("spillway.session.refresh", {token_with({{"role", "staff"}})});
  CHECK(subscriptions() == 0);
  ann.subscribe("staff");
}

TEST_CASE_FIXTURE(TokenRig, "a client that leaves while its token is checked is forgotten") {
  present(token_with()).disconnect();
  FakeClient& ann = log_in(token_with());
  ann.settle = nullptr;
  for (const int request : {1, 2}) {
    ann.send_message({48, request, Value::object(), "spillway.session.refresh", {token_with()}});
  }
  CHECK(ann.next_error() == kTryLater);
  ann.disconnect();
  settle();
  CHECK(ann.received_nothing());
  CHECK(realm.sessions().empty());
}

TEST_CASE_FIXTURE(TokenRig,
                  "the role is the claim's, the first known one of a list, or the default") {
  const auto role_for = [&](const Value& claim) {
    const FakeClient& client = log_in(token_with({{"role", claim}}));
    return client.close_request ? "refused" : client.welcome[2]["authrole"].get<std::string>();
  };
  CHECK(role_for("staff") == "staff");
  CHECK(role_for({"trusted", "other", "staff", "user"}) == "staff");
  CHECK(role_for({"trusted"}) == "user");
  CHECK(role_for(nullptr) == "user");
  for (const Value& claim : {Value("trusted"), Value("other"), Value(1)})
    CHECK(role_for(claim) == "refused");
}

TEST_CASE_FIXTURE(TokenRig, "one issuer cannot name another's users") {
  settings.issuers.push_back(settings.issuers[0]);
  settings.issuers[1].name = "partner";
  settings.issuers[1].authid_prefix = "p:";
  auth.reconfigure(settings);
  CHECK(log_in(token_with({{"iss", "partner"}})).welcome[2]["authid"] == "p:ann");
  CHECK(outcome_of(token_with({{"sub", "p:ann"}})) == kDenied);
}

TEST_CASE_FIXTURE(TokenRig, "bad tokens hold back themselves first, and expired ones nobody else") {
  const std::string blocked(realm::error::kTooManyFailures);
  for (int count = 0; count < 10; ++count) CHECK(outcome_of("undefined") == kDenied);
  CHECK(outcome_of("undefined") == blocked);
  for (int count = 0; count < 100; ++count)
    REQUIRE(outcome_of(token_with({{"exp", count}})) == kDenied);
  CHECK(outcome_of(token_with()) == "joined");
  for (int count = 0; count < 90; ++count) log_in(token_with({{"n", count}}, "forged"));
  CHECK(outcome_of(token_with()) == blocked);
}

TEST_CASE_FIXTURE(TokenRig, "failures under HELLO's authid hold back tickets, and no token") {
  const std::string blocked(realm::error::kTooManyFailures);
  for (int count = 0; count < 10; ++count) {
    CHECK(state_of(log_in("undefined", "jwt")) == kDenied);
    CHECK(state_of(log_in("a guess", "root")) == kDenied);
  }
  CHECK(state_of(log_in("another guess", "jwt")) == blocked);
  CHECK(state_of(log_in("a ticket", "root")) == blocked);
  CHECK(state_of(log_in(token_with(), "jwt")) == "joined");
}

TEST_CASE_FIXTURE(TokenRig, "an authenticator gets the tickets that are no token of an issuer") {
  settings.authenticators[auth::Method::ticket] = {};
  auth.reconfigure(settings);
  CHECK(outcome_of(token_with()) == "joined");
  CHECK(outcome_of(token_with(Value::object(), "forged")) == kDenied);
  CHECK(state_of(log_in("a ticket", "root")) == "joined");
  CHECK(state_of(log_in(token_with(), "root")) == kDenied);
  CHECK(callouts.empty());
  for (const std::string& ticket : {std::string("a password"), token_with({{"iss", "other"}})}) {
    CHECK(outcome_of(ticket) == "waiting");
    CHECK(callouts.back()[2]["ticket"] == ticket);
  }
}

TEST_CASE_FIXTURE(TokenRig,
                  "a turn admits only some of many logins, and waiting ones are bounded") {
  const std::string token = token_with();
  for (int count = 0; count < 200; ++count) present(token);
  run_turn();
  run_turn();
  CHECK(realm.sessions().size() < 200);
  settle();
  CHECK(realm.sessions().size() == 200);

  auth::TokenVerifier verifier("realm1", clock.timers, *this);
  const std::string large(auth::TokenVerifier::kMaxWaitingBytes * 2 / 3, 'x');
  CHECK(verifier.verify(SessionId{1}, large, {}));
  CHECK_FALSE(verifier.verify(SessionId{2}, large, {}));
  verifier.cancel(SessionId{1});
  CHECK(verifier.verify(SessionId{2}, large, {}));
}

TEST_CASE_FIXTURE(TokenRig,
                  "a reload applies to token sessions, and to checks that are under way") {
  FakeClient& ann = log_in(token_with());
  FakeClient& waiting = present(token_with());
  std::string expected(realm::error::kNotAuthorized);
  SUBCASE("the issuer goes") { settings.issuers.clear(); }
  SUBCASE("the audience changes") { settings.issuers[0].audience = "other"; }
  SUBCASE("the authid becomes a user's") { settings.users["ann"] = {"user", "ticket"}; }
  SUBCASE("a permission denies by a claim that it lacks") {
    settings.roles["user"].permissions.push_back({"banned.{claims.banned}"});
  }
  SUBCASE("the secret changes") {
    settings.issuers[0].keys = {*auth::VerificationKey::from_secret(secret_of("two"))};
    expected = kExpired;
  }
  auth.reconfigure(settings);
  settle();
  CHECK(state_of(ann) == expected);
  CHECK(state_of(waiting) == kDenied);
}

TEST_CASE_FIXTURE(TokenRig, "after a reload a session has the role that its token now gives") {
  FakeClient& ann = log_in(token_with({{"group", "staff"}}));
  settings.issuers[0].role_claim = "group";
  auth.reconfigure(settings);
  ann.subscribe("staff");
}

}  // namespace spillway::test
