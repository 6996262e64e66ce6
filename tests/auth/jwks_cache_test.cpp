// When an issuer's keys are fetched, and what logins get meanwhile.
#include "auth/token_rig.hpp"

namespace spillway::test {

using namespace std::chrono_literals;

TEST_CASE_FIXTURE(ProviderRig,
                  "a login waits for the first keys, which then serve without a fetch") {
  FakeClient& early = log_in(token_with());
  CHECK(state_of(early) == "waiting");
  serve({"one"});
  CHECK(state_of(early) == "joined");
  CHECK(outcome_of(token_with()) == "joined");
  CHECK(fetches.empty());
}

TEST_CASE_FIXTURE(ProviderRig, "without keys a login gets the refusal that will pass") {
  FakeClient& early = log_in(token_with());
  SUBCASE("the provider is down") { answer(Failure{"no route"}); }
  SUBCASE("the provider is silent") { clock.advance(limits.hello_timeout); }
  CHECK(state_of(early) == kTryLater);
}

TEST_CASE_FIXTURE(ProviderRig, "an unknown kid causes a fetch, at a bounded rate") {
  serve({"one"});
  FakeClient& rotated = log_in(token_with(Value::object(), "two"));
  FakeClient& made_up = log_in(token_with(Value::object(), "three"));
  CHECK(outcome_of(token_with()) == "joined");
  serve({"two"});
  CHECK(state_of(rotated) == "joined");
  CHECK(state_of(made_up) == "waiting");  // that fetch had begun before it came
  serve({"two"});
  CHECK(state_of(made_up) == kDenied);

  clock.advance(auth::JwksCache::kRequestInterval - 1ms);
  CHECK(outcome_of(token_with(Value::object(), "four")) == kTryLater);
  CHECK(fetches.empty());
  clock.advance(1ms);
  FakeClient& again = log_in(token_with(Value::object(), "four"));
  serve({"four"});
  CHECK(state_of(again) == "joined");
  CHECK(state_of(rotated) == "joined");
}

TEST_CASE_FIXTURE(ProviderRig, "a key that is newer than the fetch under way is fetched too") {
  serve({"one"});
  clock.advance(settings.issuers[0].jwks.refresh);
  FakeClient& rotated = log_in(token_with({{"exp", kTokenEpoch + 3600}}, "two"));
  serve({"one"});
  serve({"two"});
  CHECK(state_of(rotated) == "joined");

  FakeClient& retired = log_in(token_with({{"exp", kTokenEpoch + 3600}}));
  serve({"two"});
  CHECK(state_of(retired) == kDenied);
}

TEST_CASE_FIXTURE(ProviderRig, "a token without a kid is denied only after a fetch") {
  serve({"one"});
  FakeClient& client = log_in(token_with(Value::object(), ""));
  SUBCASE("the fetch fails") {
    answer(Failure{"no route"});
    CHECK(state_of(client) == kTryLater);
  }
  SUBCASE("no key fits") {
    serve({"two"});
    CHECK(state_of(client) == kDenied);
  }
}

TEST_CASE_FIXTURE(ProviderRig, "keys are refreshed, and kept while the provider fails") {
  const std::string token = token_with({{"exp", kTokenEpoch + 3600}});
  serve({"one"});
  clock.advance(settings.issuers[0].jwks.refresh);
  Duration pause = 1s;
  for (const char* body :
       {"<html>", R"({"keys": []})", R"({"keys": [{"kty": "oct", "k": "AA"}]})"}) {
    answer(std::string(body));
    CHECK(outcome_of(token) == "joined");
    clock.advance(pause - 1ms);
    CHECK(fetches.empty());
    clock.advance(1ms);
    pause *= 2;
  }
  serve({"two"});
  CHECK(outcome_of(token) == "waiting");
}

TEST_CASE_FIXTURE(ProviderRig, "a reload keeps the keys of the same URL, and no others") {
  serve({"one"});
  auth.reconfigure(settings);
  CHECK(outcome_of(token_with()) == "joined");
  CHECK(fetches.empty());

  FakeClient& waiting = log_in(token_with(Value::object(), "two"));
  auto of_old_url = std::exchange(fetches, {});
  settings.issuers[0].jwks.url = "another provider";
  auth.reconfigure(settings);
  FakeClient& with_old_key = log_in(token_with());
  std::swap(fetches, of_old_url);
  serve({"one", "two"});
  CHECK(state_of(waiting) == "waiting");
  std::swap(fetches, of_old_url);
  serve({"two"});
  CHECK(state_of(waiting) == "joined");
  serve({"two"});
  CHECK(state_of(with_old_key) == kDenied);
}

}  // namespace spillway::test
