#include "meta/testament_api.hpp"

#include "realm/auth/guard.hpp"
#include "support/conversation.hpp"

namespace spillway::test {
namespace {

// An authorizer rules on all that a clerk does, and a reporter publishes the news under its name.
policy::auth::Settings clerks_and_reporters() {
  policy::auth::Permission news{.uri = "news", .disclose = true};
  news.allowed.set(realm::auth::index_of(realm::Action::publish));
  policy::auth::Settings settings;
  settings.roles["clerk"].authorizer = policy::auth::Advisor{"app.may"};
  settings.roles["reporter"].permissions.push_back(news);
  return settings;
}

struct WithTestaments : Conversation, realm::auth::Host {
  WithTestaments() { reader.subscribe("news"); }

  FakeClient& join_as(const std::string& role) {
    const Value hello{{"roles", Value::object()}, {"authrole", role}};
    return join(hello.dump(), {"inprocess", "", Serializer::json});
  }

  void ask(RequestId /*question*/, realm::auth::Subject /*subject*/, Value /*args*/,
           realm::auth::OnAnswer /*on_answer*/) override {}
  void withdraw(RequestId /*question*/) override {}

  realm::auth::Guard guard{realm, *this, clerks_and_reporters()};
  meta::TestamentApi api{realm};
  FakeClient& reader = join_as("trusted");
};

TEST_CASE_FIXTURE(WithTestaments, "a testament that a cached yes allowed outlasts a reload") {
  FakeClient& authorizer = join_as("trusted");
  authorizer.enrol("app.may");
  FakeClient& clerk = join_as("clerk");
  clerk.publish("news", json(R"(["here"])"));
  CHECK(authorizer.next()[0] == 68);
  authorizer.say(R"([70, 1, {}, [{"allow": true, "cache": true}]])");
  clock.advance({});
  CHECK(reader.next_event_args()[0] == "here");

  clerk.call("wamp.session.add_testament", json(R"(["news", ["gone"]])"));
  CHECK(authorizer.heard_nothing());
  guard.reconfigure(clerks_and_reporters());
  clerk.disconnect();
  CHECK(reader.next_event_args()[0] == "gone");
}

TEST_CASE_FIXTURE(WithTestaments, "a testament names its author where the role discloses it") {
  FakeClient& reporter = join_as("reporter");
  reporter.call("wamp.session.add_testament", json(R"(["news"])"));
  reporter.disconnect();
  CHECK(reader.next()[3]["publisher"] == reporter.id);
}

}  // namespace
}  // namespace spillway::test
