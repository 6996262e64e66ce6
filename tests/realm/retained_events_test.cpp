#include "support/realm_fixture.hpp"

namespace spillway::test {
namespace {

struct RetainingRealm : RealmFixture {
  // The arguments of the retained event that the client gets, or null.
  static Value retained_for(FakeClient& client, const std::string& topic) {
    client.subscribe(topic, {{"get_retained", true}});
    return client.received_nothing() ? Value() : client.next_event_args();
  }
  const realm::RetentionLosses& losses() { return realm.broker().retention_losses(); }

  const Value retain{{"retain", true}};
  const Value large{std::string(800, 'x')};
  FakeClient& publisher = join();
  FakeClient& reader = join();
};

TEST_CASE_FIXTURE(RetainingRealm, "an event past max_retained is delivered, and counted") {
  limits.max_retained = 1500;
  publisher.publish("a", large, retain);
  reader.subscribe("b");
  publisher.publish("b", large, retain);
  CHECK(reader.next_event_args() == large);
  CHECK(publisher.received_nothing());

  const Value answer =
      publisher.ask(16, Value{{"retain", true}, {"acknowledge", true}}, "b", large);
  CHECK(answer[4] == "spillway.error.limit_exceeded");
  CHECK(answer[5][0].get<std::string>().starts_with("the event was delivered but not retained"));
  CHECK(publisher.received_nothing());
  CHECK(reader.next_event_args() == large);
  CHECK(losses().max_retained == 2);
  CHECK(realm.message_sender().counters().refused_publications.empty());
  CHECK(retained_for(reader, "a") == large);
}

TEST_CASE_FIXTURE(RetainingRealm,
                  "a full store still replaces an event, and takes one once it has room") {
  limits.max_retained = 1500;
  publisher.publish("a", large, retain);
  publisher.publish("a", large, retain);
  realm.broker().retained().forget("a");
  publisher.publish("b", large, retain);
  CHECK(losses().max_retained == 0);
  CHECK(retained_for(reader, "b") == large);
}

TEST_CASE_FIXTURE(RetainingRealm, "no earlier event is served in place of one that was not kept") {
  limits.max_retained = 1000;
  publisher.publish("a", {"stale"}, retain);
  SUBCASE("for everyone") { publisher.publish("a", large, retain); }
  SUBCASE("for some") {
    publisher.publish("a", large, {{"retain", true}, {"eligible", {reader.id}}});
  }
  CHECK(retained_for(reader, "a").is_null());
  CHECK(realm.broker().retained().bytes() == 0);
}

TEST_CASE_FIXTURE(RetainingRealm, "a session whose event was displaced gets no older one") {
  using realm::RetainedEvents;
  FakeClient& outsider = join();
  std::uint64_t stranger = 0;
  const auto retain_for_strangers = [&](std::size_t count) {
    for (; count > 0; --count) {
      publisher.publish("a", {"other"}, {{"retain", true}, {"eligible", {++stranger}}});
    }
  };
  publisher.publish("a", {"for all"}, retain);
  publisher.publish("a", {"own"}, {{"retain", true}, {"eligible", {reader.id}}});
  retain_for_strangers(RetainedEvents::kMaxFilters - 1);
  CHECK(retained_for(reader, "a") == Value{"own"});

  retain_for_strangers(1);
  CHECK(losses().audiences == 1);
  CHECK(retained_for(reader, "a").is_null());
  CHECK(retained_for(outsider, "a") == Value{"for all"});

  retain_for_strangers(RetainedEvents::kMaxSuperseded);
  CHECK(retained_for(reader, "a").is_null());
  CHECK(retained_for(outsider, "a").is_null());
  realm.broker().retained().forget("a");
  CHECK(realm.broker().retained().bytes() == 0);
}

}  // namespace
}  // namespace spillway::test
