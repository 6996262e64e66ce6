// The total of what a realm's sessions hold: max_state.
#include "meta/testament_api.hpp"
#include "support/realm_fixture.hpp"

namespace spillway::meta {
namespace {

struct StateRig : test::RealmFixture {
  StateRig() {
    limits.max_state = 100'000;
    callee.register_procedure("work");
  }

  // Returns the refusal, or null.
  Value add(test::FakeClient& client) {
    const std::string uri = "name." + std::to_string(++added);
    client.inbox.clear();
    Value request{type, ++client.last_request, Value::object(),
                  procedure.empty() ? uri : procedure};
    if (!procedure.empty()) request.push_back({uri});
    client.send_message(request);
    const Value reply = client.received_nothing() ? Value() : client.next();
    return reply.is_array() && reply[0] == 8 ? reply : Value();
  }

  TestamentApi testaments{realm};
  test::FakeClient& callee = join();
  int type = 48;
  std::string procedure;
  int added = 0;
};

TEST_CASE_FIXTURE(StateRig, "past max_state only sessions that hold little may add more") {
  SUBCASE("subscriptions") { type = 32; }
  SUBCASE("registrations") { type = 64; }
  SUBCASE("pending calls") { procedure = "work"; }
  SUBCASE("testaments") { procedure = "wamp.session.add_testament"; }
  const std::size_t at_first = realm.state_budget().used();
  test::FakeClient& greedy = join();
  Value refusal;
  while (refusal.is_null() && added < 1000) refusal = add(greedy);
  REQUIRE(added > 200);
  CHECK(refusal[4] == "spillway.error.limit_exceeded");
  CHECK(refusal[5][0].get<std::string>().ends_with("100000 bytes (max_state)"));

  test::FakeClient& modest = join();
  for (int i = 0; i < 30; ++i) CHECK(add(modest).is_null());
  CHECK_FALSE(add(greedy).is_null());
  greedy.disconnect();
  modest.disconnect();
  CHECK(realm.state_budget().used() == at_first);
}

}  // namespace
}  // namespace spillway::meta
