#include "meta/slow_client_api.hpp"

#include "support/realm_fixture.hpp"

namespace spillway::test {
namespace {

constexpr const char* kSetPolicy = "spillway.session.set_policy";

struct WithSlowClientApi : RealmFixture {
  explicit WithSlowClientApi(realm::Settings settings = {}) : RealmFixture(std::move(settings)) {}

  std::vector<SlowClientEvent> host_events;
  meta::SlowClientApi api{realm, [this](const auto& event) { host_events.push_back(event); }};
  FakeClient& client = join();
};

TEST_CASE_FIXTURE(WithSlowClientApi, "a client chooses its policy by a call or in HELLO") {
  client.call(kSetPolicy, {"conflate"}, {{"max_age_ms", 50}});
  CHECK(client.slow_client.policy == Policy::conflate);
  CHECK(client.slow_client.max_age == std::chrono::milliseconds(50));

  auto& other = join(
      R"({"roles": {}, "authextra": {"slow_client": {"policy": "disconnect", "max_bytes": 9}}})");
  CHECK(other.slow_client.max_bytes == 9);
}

TEST_CASE_FIXTURE(WithSlowClientApi, "a policy that cannot work is refused and changes nothing") {
  CHECK(client.call_error(kSetPolicy, {"drop_oldest"}) == "wamp.error.invalid_argument");
  CHECK(client.call_error(kSetPolicy, {"drop"}) == "wamp.error.invalid_argument");
  CHECK(client.call_error(kSetPolicy, {"conflate", 0}) == "wamp.error.invalid_argument");
  CHECK(client.slow_client.policy == Policy::notify);

  auto& other = connect();
  other.send_json(R"([1, "realm1", {"roles": {}, "authextra": {"slow_client": "conflate"}}])");
  CHECK(other.close_request.value().reason == "wamp.error.invalid_argument");
}

TEST_CASE("a client may tighten the realm's limits, and never lift them") {
  WithSlowClientApi bounded({.slow_client = {Policy::disconnect, 100, 5000}});
  CHECK(bounded.client.call(kSetPolicy, {"drop_oldest"}, {{"max_events", 500}, {"max_bytes", 9}}) ==
        json(R"({"policy": "drop_oldest", "max_events": 100, "max_bytes": 9})"));
  CHECK(bounded.client.call(kSetPolicy, {"conflate"})["max_bytes"] == 5000);
  CHECK(bounded.client.call_error(kSetPolicy, {"notify"}) == "wamp.error.not_authorized");

  WithSlowClientApi fixed({.client_may_choose = false});
  CHECK(fixed.client.call_error(kSetPolicy, {"conflate", 1}) == "wamp.error.not_authorized");
}

TEST_CASE_FIXTURE(WithSlowClientApi, "subscribers and the host are notified of a slow client") {
  auto& slow = join();
  client.subscribe("spillway.session.on_", {{"match", "prefix"}});
  realm.on_slow(slow.id, policy::LimitKind::max_bytes,
                {.queued_events = 2, .queued_bytes = 30, .cause = policy::BacklogCause::transport});
  realm.on_recovered(slow.id, 4);
  realm.on_evicted(slow.id, policy::LimitKind::disk_error, 5);

  const Value expected = json(R"([
      {"policy": "notify", "limit": "max_bytes", "cause": "transport", "queued_events": 2,
       "queued_bytes": 30},
      {"dropped": 4}, {"reason": "disk_error", "dropped": 5}])");
  REQUIRE(host_events.size() == expected.size());
  for (std::size_t index = 0; index < expected.size(); ++index) {
    Value details = expected[index];
    details["session"] = slow.id;
    CHECK(client.next_event_args()[0] == details);
    CHECK(host_events[index].details == details);
  }
}

TEST_CASE_FIXTURE(WithSlowClientApi, "slowest ranks backlogs, and backlog gives one") {
  auto &worst = join(), &bad = join();
  worst.backlog.queued_bytes = 900;
  bad.backlog.queued_bytes = 20;
  const Value ranked = client.call("spillway.session.slowest", {}, {{"limit", 2}});
  REQUIRE(ranked.size() == 2);
  CHECK(ranked[0] == client.call("spillway.session.backlog", {worst.id}));
  CHECK(ranked[1]["session"] == bad.id);
  CHECK(bad.call("spillway.session.backlog")["queued_bytes"] == 20);
}

}  // namespace
}  // namespace spillway::test
