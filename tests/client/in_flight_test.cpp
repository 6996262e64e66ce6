// Acknowledged publishing that does not wait, against a scripted router.
#include <spillway/streams.hpp>

#include "client/scripted_router.hpp"
#include "support/blocking.hpp"

namespace spillway::test {
namespace {

void acknowledge(const ScriptedRouter& router, const Value& publish, int publication) {
  router.send(Value{17, publish[1], publication}.dump());
}

TEST_CASE("publish_async and append_async wait only while max_in_flight are unanswered") {
  ScriptedRouter router;
  Client client = router.join({.max_in_flight = 2});
  const auto first = client.publish_async("news", 1);
  const auto second = Streams(client).append_async("news", 2);
  auto third = run_until_blocked([&] { return client.publish_async("news", 3); });
  const Value publish = router.next();
  CHECK(publish[2]["acknowledge"] == true);
  const Value append = router.next();

  // A request outside the window overtakes the third, which therefore has not been sent.
  client.publish("marker");
  CHECK(router.next()[3] == "marker");
  acknowledge(router, publish, 41);
  CHECK(router.next()[4] == Value::array({3}));
  third.get();
  CHECK(first.get() == 41);

  const Value result{{"stream", "s"}, {"sequence", 7}, {"duplicate", false}};
  router.send(Value{50, append[1], Value::object(), Value::array({result})}.dump());
  CHECK(second.get().sequence == 7);
  router.hang_up();
}

TEST_CASE("flush waits for every answer, and then throws the first refusal once") {
  ScriptedRouter router;
  Client client = router.join();
  for (int count = 0; count < 3; ++count) client.publish_async("news");
  auto flushed = run_until_blocked([&] { return error_of([&] { client.flush(); }); });
  for (const char* uri : {"app.error.first", "app.error.second"}) {
    router.send(Value{8, 16, router.next()[1], Value::object(), uri}.dump());
  }
  acknowledge(router, router.next(), 1);
  CHECK(flushed.get() == "app.error.first");
  CHECK(error_of([&] { client.flush(); }) == "no error");

  client.publish_async("news");
  router.hang_up();
  CHECK(error_of([&] { client.flush(); }) == "spillway.error.session_ended");
}

TEST_CASE("a publication that cannot be sent takes no room") {
  ScriptedRouter router;
  Client client = router.join({.max_in_flight = 1});
  CHECK(error_of([&] { client.publish_async("a b"); }) == "wamp.error.invalid_uri");
  Collector<std::uint64_t> ids;
  client.publish_async("news").then([&](const auto& pending) { ids.add(pending.get()); });
  acknowledge(router, router.next(), 5);
  CHECK(ids.first() == 5);
  router.hang_up();
  client.leave();
}

TEST_CASE("a handler can wait for room") {
  ScriptedRouter router;
  Collector<bool> flushed;
  Client client = router.join({.max_in_flight = 1});
  router.subscribe(client, 1, [&](const Event&) {
    for (int count = 0; count < 3; ++count) client.publish_async("relayed");
    client.flush();
    flushed.add(true);
  });
  router.send_event(1, 0);
  for (int count = 1; count <= 3; ++count) acknowledge(router, router.next(), count);
  CHECK(flushed.first());
  router.hang_up();
}

TEST_CASE("a window of no requests is refused") {
  const ScriptedRouter router;
  CHECK(error_of([&] { router.connect({.max_in_flight = 0}); }) == "wamp.error.invalid_argument");
}

}  // namespace
}  // namespace spillway::test
