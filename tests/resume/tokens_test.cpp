// What a new token or a reload does to a resumable client that logged in with a token.
#include "auth/token_rig.hpp"
#include "resume/rig.hpp"

namespace spillway::test {
namespace {

using namespace std::chrono_literals;

ResumeRig::Options with_issuers() {
  ResumeRig::Options options{.auth = settings_with_secret()};
  const auth::Permission rooms{"room.", wamp::Match::prefix, auth::Actions().set()};
  options.auth.roles["user"] = {{rooms, {"room.{claims.banned}"}}, auth::AuthCallout{}};
  options.auth.roles["staff"] = {{rooms}};
  options.auth.users["root"] = {"trusted", "secret"};
  options.auth.issuers.push_back(options.auth.issuers[0]);
  options.auth.issuers[1].name = "partner";
  options.auth.issuers[1].authid_prefix = "p:";
  return options;
}

struct ResumeWithTokens : ResumeRig, auth::TokenServices {
  ResumeWithTokens() : ResumeRig(with_issuers()) {
    auth.enable_tokens(*this);
    auth.start_tokens();
  }

  std::chrono::system_clock::time_point time_of_day() const override {
    return std::chrono::system_clock::time_point(std::chrono::seconds(kTokenEpoch));
  }
  void fetch(const auth::JwksUrl& /*source*/, std::chrono::milliseconds /*timeout*/,
             std::function<void(Expected<std::string>)> /*on_body*/) override {}
  void run_in_background(std::function<void()> work, std::function<void()> on_done) override {
    work();
    tasks.push_back(std::move(on_done));
  }

  static std::string token(const Value& changes) {
    Value claims{{"banned", Value::array()}};
    claims.update(changes);
    return token_with(claims);
  }
  FakeClient& with_token(const Value& changes = Value::object()) {
    FakeClient& client = open();
    client.send_message({1,
                         "realm1",
                         {{"roles", Value::object()},
                          {"authmethods", {"ticket"}},
                          {"authextra", {{"resume", "a1"}}}}});
    client.next();
    client.send_message({5, token(changes), Value::object()});
    settle();
    client.welcome = client.next();
    return client;
  }

  FakeClient& root = login({}, "root");
};

}  // namespace

TEST_CASE_FIXTURE(ResumeWithTokens, "a parked session leaves no testament that its token denies") {
  root.subscribe("room.", {{"match", "prefix"}});
  FakeClient& ann = with_token();
  for (const std::string room : {"room.a", "room.b"}) {
    ann.call("wamp.session.add_testament", {room, Value::array({room})});
  }
  ann.call("spillway.session.refresh", {token({{"banned", {"a"}}})});
  ann.disconnect();
  advance(resume::Settings{}.window);
  CHECK(read(root) == Seen{"room.b"});
}

TEST_CASE_FIXTURE(ResumeWithTokens, "a new role ends the subscriptions that are not yet renewed") {
  FakeClient& before = with_token({{"role", "staff"}});
  before.subscribe("room.a");
  before.disconnect();
  FakeClient& ann = with_token({{"role", "staff"}});
  REQUIRE(has_resumed(ann));
  ann.call("spillway.session.refresh", {token({{"role", "user"}})});
  root.publish("room.a", {"for staff"}, {{"eligible_authrole", {"staff"}}});

  ann.subscribe("room.a");
  CHECK(read(ann).empty());
  subscribe_to_gaps(ann);
  CHECK(read(ann) == Seen{R"(changed "room.a" null)"});
}

TEST_CASE_FIXTURE(ResumeWithTokens, "removing an issuer ends its parked sessions, and no others") {
  with_token().disconnect();
  with_token({{"iss", "partner"}}).disconnect();
  auth::Settings settings = with_issuers().auth;
  settings.issuers.pop_back();
  auth.reconfigure(settings);
  CHECK(has_resumed(with_token()));
  CHECK_FALSE(has_resumed(with_token({{"sub", "p:ann"}})));
}

}  // namespace spillway::test
