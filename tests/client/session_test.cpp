#include <stdexcept>
#include <thread>

#include "client/scripted_router.hpp"
#include "support/blocking.hpp"

namespace spillway::test {
namespace {

using namespace std::chrono_literals;
using Numbers = std::vector<int>;

TEST_CASE("HELLO names the realm and carries the client's choice of policy") {
  ScriptedRouter router;
  const Client client = router.join(
      {.realm = "shop", .slow_client = SlowClientPolicy{Policy::conflate, std::uint64_t{5}}});
  CHECK(client.session_id() == 77);
  CHECK(router.hello[1] == "shop");
  CHECK(router.hello[2]["authextra"]["slow_client"]["policy"] == "conflate");
  router.hang_up();
}

TEST_CASE("a join that fails says why") {
  ScriptedRouter router;
  SUBCASE("refused") {
    router.send(R"([3, {"message": "no such place"}, "wamp.error.no_such_realm"])");
    CHECK_THROWS_WITH_AS(router.connect(), "wamp.error.no_such_realm: no such place", Error);
  }
  SUBCASE("cut off") {
    router.hang_up();
    CHECK_THROWS_WITH(router.connect(), "wamp.error.network_failure: the script is over");
  }
  SUBCASE("ignored") {
    CHECK(error_of([&] { router.connect({.timeout = 10ms}); }) == "wamp.error.timeout");
  }
  SUBCASE("answered with nonsense") {
    router.send("[17, 1, 1]");
    CHECK(error_of([&] { router.connect(); }) == "wamp.error.protocol_violation");
  }
}

TEST_CASE("request ids reach the wire in sequence from many threads") {
  constexpr int kThreads = 4;
  constexpr int kEach = 1000;
  ScriptedRouter router;
  Client client = router.join();
  std::vector<std::jthread> threads(kThreads);
  for (auto& thread : threads) {
    thread = std::jthread([&] {
      for (int i = 0; i < kEach; ++i) client.publish("news");
    });
  }
  int in_sequence = 0;
  for (int id = 1; id <= kThreads * kEach; ++id) in_sequence += router.next()[1] == id ? 1 : 0;
  CHECK(in_sequence == kThreads * kEach);
  router.hang_up();
}

TEST_CASE("what cannot be sent is refused, and uses no request id") {
  ScriptedRouter router;
  Client client = router.join();
  const std::string large(ScriptedRouter::kMaxMessage, 'x');
  CHECK(error_of([&] { client.publish("news", large); }) == "wamp.error.payload_size_exceeded");
  CHECK(error_of([&] { client.publish("news", "\xff"); }) == "wamp.error.invalid_argument");
  CHECK(error_of([&] { client.publish("news", {}, 7); }) == "wamp.error.invalid_argument");
  CHECK(error_of([&] { client.publish("no spaces"); }) == "wamp.error.invalid_uri");
  CHECK(error_of([&] { client.subscribe("\xff", {}); }) == "wamp.error.invalid_argument");
  client.publish("news", "one", {}, {.extra = {{"retain", true}}});
  CHECK(router.next() == Value::parse(R"([16, 1, {"retain": true}, "news", ["one"]])"));
  router.hang_up();
}

TEST_CASE("a call that times out fails, and its late result is ignored") {
  Collector<std::string> errors;
  ScriptedRouter router;
  Client client = router.join();
  client.call_async("slow", {}, {}, {.timeout = 5ms}).then([&](const PendingCall& call) {
    errors.add(error_of([&] { call.get(); }));
  });
  CHECK(errors.first() == "wamp.error.timeout");
  CHECK(error_of([&] { client.call("slow", {}, {}, {.timeout = 5ms}); }) == "wamp.error.timeout");
  const PendingCall third =
      client.call_async("slow", {}, {}, {.timeout = std::chrono::milliseconds::max()});
  router.send("[50, 1, {}, [1]]");
  router.send("[50, 3, {}, [3]]");
  CHECK(third.get().value() == 3);
  router.hang_up();
}

TEST_CASE("the router's GOODBYE is answered, fails what is pending, and reaches on_end") {
  Collector<SessionEnd> ends;
  ScriptedRouter router;
  Client client = router.join({.on_end = ends.sink()});
  const PendingCall call = client.call_async("work");
  router.next();
  router.send(R"([6, {"message": "too slow", "dropped": 12}, "spillway.close.slow_client"])");
  CHECK(router.next()[2] == "wamp.close.goodbye_and_out");
  CHECK(error_of([&] { call.get(); }) == "spillway.error.session_ended");
  CHECK(ends.first().reason == "spillway.close.slow_client");
  CHECK(ends.first().message == "too slow");
  CHECK(ends.first().dropped == 12);
  CHECK_FALSE(client.is_joined());
  CHECK(error_of([&] { client.publish("news"); }) == "spillway.error.session_ended");
  CHECK(error_of([&] { client.subscribe("news", {}); }) == "spillway.error.session_ended");
}

TEST_CASE("a message that cannot be decoded aborts the session") {
  Collector<SessionEnd> ends;
  ScriptedRouter router;
  const Client client = router.join({.on_end = ends.sink()});
  router.send("[36, ");
  CHECK(router.next()[0] == 3);
  CHECK(ends.first().reason == "wamp.error.protocol_violation");
}

TEST_CASE("leaving counts the events that it discards along with the router's") {
  Collector<SessionEnd> ends;
  Collector<int> seen;
  ScriptedRouter router;
  Client client = router.join({.on_end = ends.sink()});
  router.subscribe(client, 9, [&](const Event& event) { seen.add(event.args()[0]); });
  auto left = in_background([&] { client.leave(); });
  CHECK(router.next()[2] == "wamp.close.close_realm");
  router.send_event(9, 1);
  router.send_event(9, 2);
  router.send(R"([6, {"dropped": 5}, "wamp.close.goodbye_and_out"])");
  left.get();
  CHECK(ends.items().at(0).dropped == 7);
  CHECK(seen.size() == 0);
}

TEST_CASE("a gap notice that names no topic still reaches its handler") {
  Collector<Gap> gaps;
  ScriptedRouter router;
  Client client = router.join();
  auto subscribed = in_background([&] { return client.on_gap(gaps.sink()); });
  router.grant(32, 9);
  subscribed.get();
  router.send(R"([36, 9, 1, {}, [{"subscription": null, "topic": null, "dropped": 3,
                                  "reason": "drop_oldest"}]])");
  const Gap gap = gaps.first();
  CHECK(gap.topic.empty());
  CHECK(gap.dropped == 3);
  CHECK(gap.reason == "drop_oldest");
  router.hang_up();
}

TEST_CASE("leaving a router that does not read takes a bounded time, and frees a publisher") {
  Collector<SessionEnd> ends;
  Collector<bool> published;
  ScriptedRouter router;
  router.send("[2, 77, {}]");
  Client client = router.connect({.timeout = 100ms, .on_end = ends.sink()});
  router.next();
  auto publisher = run_until_blocked([&] {
    return error_of([&] {
      for (;; published.add(true)) client.publish("news");
    });
  });
  published.wait_for(transports::FramePipe::kMaxQueuedFrames);
  client.leave();
  CHECK(publisher.get() == "spillway.error.session_ended");
  CHECK(ends.items().at(0).reason == "wamp.error.timeout");
}

TEST_CASE("a handler that leaves keeps its event, and no handler starts after it") {
  Collector<Value> log;
  ScriptedRouter router;
  Client client = router.join({.on_end = [&](const SessionEnd&) { log.add("end"); }});
  router.subscribe(client, 9, [&](const Event& event) {
    client.leave();
    log.add(event.args()[0]);
  });
  router.subscribe(client, 9, [&](const Event&) { log.add("second handler"); });
  router.send_event(9, 1);
  CHECK(router.next()[0] == 6);
  router.send_event(9, 2);
  router.send(R"([6, {}, "wamp.close.goodbye_and_out"])");
  client.leave();
  CHECK(log.items() == std::vector<Value>{"end", 1});
}

TEST_CASE("a moved-from client is inert, and the moved-to one goes on") {
  ScriptedRouter router;
  auto first = std::make_unique<Client>(router.join());
  Client second = std::move(*first);
  first->leave();
  CHECK_FALSE(first->is_joined());
  CHECK(error_of([&] { first->publish("news"); }) == "spillway.error.session_ended");
  first.reset();
  second.publish("news");
  CHECK(router.next()[0] == 16);
  router.hang_up();
}

TEST_CASE("an event right behind SUBSCRIBED reaches the handler") {
  Collector<int> seen;
  ScriptedRouter router;
  Client client = router.join();
  auto subscribed = in_background(
      [&] { client.subscribe("news", [&](const Event& event) { seen.add(event.args()[0]); }); });
  router.next();
  const std::vector frames{Frame::copy_of("[33, 1, 9]"), Frame::copy_of("[36, 9, 1, {}, [42]]")};
  router.pipe->offer(frames);
  CHECK(seen.first() == 42);
  router.hang_up();
}

TEST_CASE("a handler that throws is reported, and the client goes on") {
  Collector<std::exception_ptr> errors;
  Collector<int> seen;
  ScriptedRouter router;
  Client client = router.join({.on_handler_error = errors.sink()});
  router.subscribe(client, 9, [](const Event&) { throw std::logic_error("a bug"); });
  router.subscribe(client, 9, [&](const Event& event) { seen.add(event.args()[0]); });
  router.send_event(9, 1);
  router.send_event(9, 2);
  CHECK(seen.wait_for(2) == Numbers{1, 2});
  CHECK_THROWS_WITH(std::rethrow_exception(errors.items().at(1)), "a bug");
  router.hang_up();
}

}  // namespace
}  // namespace spillway::test
