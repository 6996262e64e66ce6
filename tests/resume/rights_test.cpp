// Nobody gets another user's state, or an event that the new login may not see.
#include "resume/rig.hpp"

namespace spillway::test {
namespace {

auth::Permission right_to(const std::string& uri, bool is_allowed = true) {
  auth::Permission permission{uri, wamp::Match::prefix};
  if (is_allowed) permission.allowed.set();
  return permission;
}

ResumeRig::Options with_users() {
  ResumeRig::Options options{.settings = {.max_per_authid = 2, .roles = {"phone"}}};
  options.auth.roles = {{"phone", {{right_to("t.")}}}, {"desk", {{right_to("t.")}}}};
  options.auth.anonymous_role = "phone";
  for (const char* name : {"ann", "anna"}) options.auth.users[name] = {"phone", "secret"};
  options.auth.users["admin"] = {"trusted", "secret"};
  return options;
}

// Ann is parked, with a subscription to the prefix t.
struct AnnIsAway : ResumeRig {
  AnnIsAway() : ResumeRig(with_users()) {
    FakeClient& ann = login({{"resume", "a1"}}, "ann");
    ann.subscribe("t.", {{"match", "prefix"}});
    ann.disconnect();
  }

  Seen replay(Serializer serializer = Serializer::json) {
    FakeClient& ann = login({{"resume", "a1"}}, "ann", serializer);
    ann.subscribe("t.", {{"match", "prefix"}});
    Seen seen = read(ann);
    subscribe_to_gaps(ann);
    for (const std::string& notice : read(ann)) seen.push_back(notice);
    return seen;
  }

  auth::Settings settings = with_users().auth;
  FakeClient& admin = login({}, "admin");
};

}  // namespace

TEST_CASE_FIXTURE(AnnIsAway, "a state belongs to its authid and its ID together") {
  CHECK_FALSE(has_resumed(login({{"resume", "a1"}}, "anna")));
  CHECK_FALSE(has_resumed(login({{"resume", "1"}}, "anna")));
  CHECK_FALSE(has_resumed(login({{"resume", "a2"}}, "ann")));
  login({{"resume", kId}}, "ann").disconnect();
  CHECK_FALSE(has_resumed(resumable()));
  CHECK(has_resumed(login({{"resume", "a1"}}, "ann")));
}

TEST_CASE_FIXTURE(AnnIsAway, "a role makes its users resumable, but not its anonymous clients") {
  login({}, "anna").disconnect();
  CHECK(has_resumed(login({}, "anna")));
  CHECK_FALSE(login({}).welcome[2].contains("authextra"));
  CHECK_FALSE(admin.welcome[2].contains("authextra"));
}

TEST_CASE_FIXTURE(AnnIsAway, "past max_per_authid only that user's oldest state goes") {
  login({}, "anna").disconnect();
  for (const char* id : {"a2", "a3"}) {
    advance(std::chrono::seconds(1));
    login({{"resume", id}}, "ann").disconnect();
  }
  CHECK(admin.call("spillway.session.parked").size() == 3);
  CHECK(admin.call("spillway.session.parked", {"ann"}).size() == 2);
  CHECK(admin.call("spillway.session.parked", {nullptr, 1}).size() == 1);
  CHECK(replay() == Seen{"expired null null"});
}

TEST_CASE_FIXTURE(AnnIsAway,
                  "a backlog is dropped with a notice if it could hold what is not allowed") {
  admin.publish("t.news", {"news"});
  Serializer serializer = Serializer::json;
  SUBCASE("another role") { settings.users["ann"].role = "desk"; }
  SUBCASE("another serializer") { serializer = Serializer::msgpack; }
  SUBCASE("another attribute, after a publisher has filtered by attribute") {
    admin.publish("t.news", {"not for sales"}, {{"exclude_team", {"sales"}}});
    settings.users["ann"].extra = {{"team", "sales"}};
  }
  auth.reconfigure(settings);
  CHECK(replay(serializer) == Seen{"changed null null"});
}

TEST_CASE_FIXTURE(AnnIsAway,
                  "a backlog is dropped only if a claim that the role uses has changed") {
  settings.roles["phone"].permissions.push_back(right_to("team.{claims.teams}."));
  settings.users["ann"].claims = {{"teams", {"a", "b"}}, {"nonce", 1}};
  auth.reconfigure(settings);
  FakeClient& ann = login({{"resume", "a1"}}, "ann");
  ann.subscribe("t.", {{"match", "prefix"}});
  subscribe_to_gaps(ann);
  CHECK(read(ann) == Seen{"changed null null"});
  ann.disconnect();
  admin.publish("t.news", {"news"});
  Seen expected{"news"};
  SUBCASE("another order, and another claim") {
    settings.users["ann"].claims = {{"teams", {"b", "a"}}, {"nonce", 2}};
  }
  SUBCASE("another member") {
    settings.users["ann"].claims["teams"] = {"a"};
    expected = {"changed null null"};
  }
  auth.reconfigure(settings);
  CHECK(replay() == expected);
}

TEST_CASE_FIXTURE(AnnIsAway, "an attribute that no publisher has read may change") {
  admin.publish("t.news", {"news"});
  settings.users["ann"].extra = {{"nonce", 7}};
  auth.reconfigure(settings);
  CHECK(replay() == Seen{"news"});
}

TEST_CASE_FIXTURE(AnnIsAway, "each queued event is checked against the new login's rights") {
  admin.publish("t.secret.plan", {"secret"});
  admin.publish("t.news", {"news"});
  settings.roles["phone"].permissions.push_back(right_to("t.secret.", false));
  auth.reconfigure(settings);
  CHECK(replay() == Seen{"news"});
}

TEST_CASE_FIXTURE(AnnIsAway, "a revoked login ends its parked state") {
  SUBCASE("the user is removed") { settings.users.erase("ann"); }
  SUBCASE("its ticket is changed") { settings.users["ann"].ticket = "another"; }
  auth.reconfigure(settings);
  CHECK(registry.keys().empty());
}

TEST_CASE_FIXTURE(ResumeRig,
                  "a bad ID or position is refused with its cause, which never shows the ID") {
  const auto refusal = [&](const Value& extra) {
    const policy::CloseRequest request = login(extra).close_request.value();
    CHECK(request.reason == "wamp.error.invalid_argument");
    CHECK(request.message.find("xxx") == std::string::npos);
    return request.message;
  };
  CHECK(refusal({{"resume", std::string(15, 'x')}}).starts_with("the resume ID is too short"));
  CHECK(refusal({{"resume", std::string(129, 'x')}}).starts_with("the resume ID is too long"));
  CHECK(refusal({{"resume", true}}) == "authextra.resume must be a string");
  CHECK(refusal({{"resume", kId}, {"resume_after", "7"}}).starts_with("authextra.resume_after"));
  for (const std::size_t size : {16U, 128U}) {
    FakeClient& client = login({{"resume", std::string(size, 'x')}, {"resume_after", 7}});
    CHECK(client.welcome[2]["authextra"] == Value{{"resumed", false}});
    CHECK_FALSE(client.call("wamp.session.get", {client.id}).contains("authextra"));
  }
}

}  // namespace spillway::test
