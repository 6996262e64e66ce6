#include <stdexcept>

#include "client/scripted_router.hpp"

namespace spillway::test {
namespace {

using Numbers = std::vector<int>;

TEST_CASE("a call from a handler sets other messages aside, in order") {
  Collector<int> seen;
  ScriptedRouter router;
  Client client = router.join();
  router.subscribe(client, 9, [&](const Event& event) {
    if (event.args()[0] == 1) seen.add(client.call("snapshot").value());
    seen.add(event.args()[0]);
  });
  router.send_event(9, 1);
  const Value call = router.next();
  router.send_event(9, 2);
  router.send_event(9, 3);
  router.send(Value{50, call[1], Value::object(), Value::array({100})}.dump());
  router.send_event(9, 4);
  CHECK(seen.wait_for(5) == Numbers{100, 1, 2, 3, 4});
  router.hang_up();
}

TEST_CASE("an event shows nothing of the arguments of the one before it") {
  Collector<Value> seen;
  ScriptedRouter router;
  Client client = router.join();
  router.subscribe(client, 9, [&](const Event& event) {
    seen.add(Value::array({event.args(), event.kwargs()}));
  });
  router.send(R"([36,9,1,{},["long",[1,2]],{"a":1}])");
  router.send(R"([36,9,2,{},["s"],{"b":2}])");
  router.send(R"([36,9,3,{}])");
  CHECK(Value(seen.wait_for(3)).dump() == R"([[["long",[1,2]],{"a":1}],[["s"],{"b":2}],[[],{}]])");
  router.hang_up();
}

TEST_CASE("a handler finds a result that came while it waited for another") {
  Collector<int> seen;
  ScriptedRouter router;
  Client client = router.join();
  router.subscribe(client, 9, [&](const Event&) {
    const PendingCall first = client.call_async("first");
    seen.add(client.call("second").value());
    seen.add(first.get().value());
  });
  router.send_event(9, 1);
  CHECK(router.next()[1] == 2);
  CHECK(router.next()[1] == 3);
  router.send("[50, 2, {}, [20]]");
  router.send("[50, 3, {}, [30]]");
  CHECK(seen.wait_for(2) == Numbers{30, 20});
  router.hang_up();
}

TEST_CASE("a GOODBYE fails a handler's call, and the events before it still arrive") {
  Collector<Value> log;
  ScriptedRouter router;
  Client client = router.join({.on_end = [&](const SessionEnd& end) { log.add(end.reason); }});
  router.subscribe(client, 9, [&](const Event& event) {
    log.add(event.args()[0] == 1 ? Value(error_of([&] { client.call("work"); })) : event.args()[0]);
  });
  router.send_event(9, 1);
  router.next();
  router.send_event(9, 2);
  router.send(R"([6, {}, "wamp.close.killed"])");
  CHECK(log.wait_for(3) ==
        std::vector<Value>{"spillway.error.session_ended", 2, "wamp.close.killed"});
}

TEST_CASE("a handler's wait for the client's own procedure fails at once") {
  Collector<std::string> errors;
  ScriptedRouter router;
  Client client = router.join();
  router.serve(client, 5, [](const Invocation& call) { call.reply(); });
  router.subscribe(client, 9, [&](const Event&) {
    errors.add(error_of([&] { client.call("work"); }));
    errors.add(error_of([&] { client.call_async("work").get(); }));
  });
  router.send_event(9, 1);
  CHECK(errors.wait_for(2) == std::vector<std::string>(2, "spillway.error.would_deadlock"));
  router.hang_up();
}

TEST_CASE("a handler that subscribes afresh does not get the events that were set aside") {
  Collector<int> seen;
  Collector<Subscription> old;
  ScriptedRouter router;
  Client client = router.join();
  old.add(router.subscribe(client, 9, [&](const Event&) {
    client.unsubscribe(old.first());
    client.subscribe("news", [&](const Event& event) { seen.add(event.args()[0]); });
  }));
  router.send_event(9, 1);
  router.send_event(9, 2);
  router.grant(34);
  router.grant(32, 9);
  router.send_event(9, 3);
  CHECK(seen.first() == 3);
  router.hang_up();
}

TEST_CASE("only the last handler of a subscription unsubscribes at the router") {
  Collector<int> seen;
  ScriptedRouter router;
  Client client = router.join();
  const Subscription first = router.subscribe(client, 9, [&](const Event&) { seen.add(1); });
  const Subscription second = router.subscribe(client, 9, [&](const Event&) { seen.add(2); });
  client.unsubscribe(first);
  CHECK(error_of([&] { client.unsubscribe(first); }) == "wamp.error.no_such_subscription");
  router.send_event(9, 0);
  CHECK(seen.first() == 2);
  auto unsubscribed = in_background([&] { client.unsubscribe(second); });
  router.grant(34);
  unsubscribed.get();
  router.hang_up();
}

TEST_CASE("unsubscribing does not cut off a SUBSCRIBE that is under way") {
  Collector<int> seen;
  ScriptedRouter router;
  Client client = router.join();
  const Subscription first = router.subscribe(client, 9, [](const Event&) {});
  auto second = in_background([&] {
    return error_of([&] { client.subscribe("news", [&](const Event&) { seen.add(2); }); });
  });
  CHECK(router.next()[0] == 32);
  client.unsubscribe(first);

  SUBCASE("which keeps the subscription") {
    router.send("[33, 2, 9]");
    router.send_event(9, 0);
    CHECK(seen.first() == 2);
    client.publish("marker");
    CHECK(router.next()[0] == 16);
  }
  SUBCASE("unless that fails") {
    router.send(R"([8, 32, 2, {}, "wamp.error.not_authorized"])");
    CHECK(second.get() == "wamp.error.not_authorized");
    CHECK(router.next() == Value{34, 3, 9});
  }
  router.hang_up();
}

TEST_CASE("every invocation gets exactly one answer") {
  Collector<std::exception_ptr> errors;
  ScriptedRouter router;
  Client client = router.join({.on_handler_error = errors.sink()});
  router.serve(client, 5, [](const Invocation& call) {
    const std::string what = call.args()[0];
    if (what == "refuse") throw Error("shop.sold_out", "no tea");
    if (what == "throw") throw std::logic_error("a bug");
    if (what == "too large") call.reply(std::string(ScriptedRouter::kMaxMessage, 'x'));
    if (what == "bad error") throw Error("shop.sold_out", "\xff");
    if (what == "twice") {
      call.reply(1);
      call.reply(2);
    }
  });
  const auto answer_to = [&](const char* what) {
    router.send(Value{68, 1, 5, Value::object(), Value::array({what})}.dump());
    return router.next();
  };
  CHECK(answer_to("twice") == Value::parse("[70, 1, {}, [1]]"));
  CHECK(answer_to("refuse") == Value::parse(R"([8, 68, 1, {}, "shop.sold_out", ["no tea"]])"));
  CHECK(answer_to("too large")[4] == "wamp.error.payload_size_exceeded");
  CHECK(answer_to("forget")[4] == "wamp.error.canceled");
  CHECK(errors.size() == 0);
  CHECK(answer_to("throw")[4] == "wamp.error.runtime_error");
  CHECK(answer_to("bad error")[4] == "wamp.error.canceled");
  CHECK(errors.size() == 2);
  router.hang_up();
}

TEST_CASE("an invocation and a pending call may outlive their client") {
  Collector<Invocation> kept;
  std::optional<PendingCall> call;
  {
    ScriptedRouter router;
    Client client = router.join();
    router.serve(client, 5, kept.sink());
    router.send("[68, 1, 5, {}, [7]]");
    kept.first();
    call = client.call_async("elsewhere");
    router.hang_up();
  }
  CHECK(kept.first().args()[0] == 7);
  CHECK_NOTHROW(kept.first().reply(1));
  std::string error;
  call->then([&](const PendingCall& done) { error = error_of([&] { done.get(); }); });
  CHECK(error == "spillway.error.session_ended");
}

}  // namespace
}  // namespace spillway::test
