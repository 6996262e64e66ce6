#include "support/realm_fixture.hpp"

namespace spillway::test {
namespace {

TEST_CASE_FIXTURE(RealmFixture, "a late subscriber to on_gap gets one total for each kind of gap") {
  FakeClient& client = join();
  const std::uint64_t kept = client.subscribe("kept");
  const std::uint64_t ended = client.subscribe("ended");
  const std::uint64_t reader = client.subscribe("reader");
  const auto lose = [&](const policy::Gap& gap) {
    realm.broker().send_gap_notice(*realm.find(client.id), gap);
  };
  lose({.stream = "s", .reason = "retention", .dropped = 2, .sequence = 1, .topic = "reader"});
  lose({.stream = "s", .reason = "rewound", .dropped = {}, .sequence = 9, .topic = "reader"});
  lose({.stream = "s", .reason = "retention", .dropped = 3, .sequence = 5, .topic = "reader"});
  lose({.stream = "s", .reason = "rewound", .dropped = {}, .sequence = 7, .topic = "reader"});
  lose({.reason = "cluster", .subscription = SubscriptionId{kept}, .topic = "kept"});
  lose({.reason = "cluster", .dropped = {}, .subscription = SubscriptionId{kept}, .topic = "kept"});
  lose({.reason = "cluster", .subscription = SubscriptionId{ended}, .topic = "ended"});
  CHECK(client.ask(34, ended)[0] == 35);

  client.subscribe(std::string(realm::kOnGap));
  const auto next_for = [&](std::uint64_t subscription) {
    Value notice = client.next_event_args()[0];
    CHECK(notice["subscription"] == subscription);
    notice.erase("subscription");
    return notice;
  };
  CHECK(next_for(reader) ==
        json(R"({"topic": "reader", "stream": "s", "reason": "retention", "dropped": 5})"));
  CHECK(next_for(reader) == json(R"({"topic": "reader", "stream": "s", "reason": "rewound",
                                     "dropped": null, "sequence": 7})"));
  CHECK(next_for(kept) == json(R"({"topic": "kept", "reason": "cluster", "dropped": null})"));
  CHECK(client.received_nothing());
}

}  // namespace
}  // namespace spillway::test
