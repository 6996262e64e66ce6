#include "meta/testament_api.hpp"

#include "auth/auth_service.hpp"
#include "support/realm_fixture.hpp"

namespace spillway::test {
namespace {

// A dynamic authorizer decides a clerk's requests. A reporter may publish to "news", and is
// disclosed.
auth::Settings clerks_and_reporters() {
  auth::Permission news{.uri = "news", .disclose = true};
  news.allowed.set(auth::index_of(realm::Action::publish));
  auth::Settings settings;
  settings.roles["clerk"].authorizer = auth::AuthCallout{"app.may"};
  settings.roles["reporter"].permissions.push_back(news);
  return settings;
}

struct WithTestaments : RealmFixture, auth::HostCallouts {
  WithTestaments() { reader.subscribe("news"); }

  FakeClient& join_as(const std::string& role) {
    const Value hello{{"roles", Value::object()}, {"authrole", role}};
    return join(hello.dump(), {"inprocess", "", Serializer::json});
  }

  void start_callout(RequestId /*callout_id*/, auth::CalloutKind /*kind*/, Value /*args*/,
                     auth::CalloutCallback /*on_result*/) override {}
  void cancel_callout(RequestId /*callout_id*/) override {}

  auth::AuthService auth_service{realm, *this, clerks_and_reporters()};
  meta::TestamentApi api{realm};
  FakeClient& reader = join_as("trusted");
};

TEST_CASE_FIXTURE(WithTestaments, "a testament with a cached approval survives a reload") {
  FakeClient& authorizer = join_as("trusted");
  authorizer.register_procedure("app.may");
  FakeClient& clerk = join_as("clerk");
  clerk.publish("news", json(R"(["here"])"));
  CHECK(authorizer.next()[0] == 68);
  authorizer.send_json(R"([70, 1, {}, [{"allow": true, "cache": true}]])");
  clock.advance({});
  CHECK(reader.next_event_args()[0] == "here");

  clerk.call("wamp.session.add_testament", json(R"(["news", ["gone"]])"));
  CHECK(authorizer.received_nothing());
  auth_service.reconfigure(clerks_and_reporters());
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
