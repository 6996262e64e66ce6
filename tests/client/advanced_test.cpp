// Logins, progressive results, cancelling, revocation and dead letters, against a scripted router.
#include <spillway/queue.hpp>
#include <thread>

#include "client/scripted_router.hpp"
#include "client/session.hpp"
#include "transports/client_channel.hpp"

namespace spillway::test {
namespace {

using namespace std::chrono_literals;

Client join_full_dealer(ScriptedRouter& router) {
  router.send(
      R"([2, 77, {"roles": {"dealer": {"features": {"call_canceling": true, "call_timeout": true}}}}])");
  Client client = router.connect();
  router.hello = router.next();
  return client;
}

// The client's AUTHENTICATE.
Value log_in(ScriptedRouter& router, const std::string& method, const std::string& secret,
             const Value& extra) {
  router.send(Value{4, method, extra}.dump());
  const Client client = router.join({.authid = "ada", .authmethod = method, .secret = secret});
  Value authenticate = router.next();
  router.hang_up();
  return authenticate;
}

TEST_CASE("a ticket needs no authid, as a token names its own") {
  ScriptedRouter router;
  router.send(R"([4, "ticket", {}])");
  const Client client = router.join({.authmethod = "ticket", .secret = "a token"});
  CHECK_FALSE(router.hello[2].contains("authid"));
  CHECK(router.next()[1] == "a token");
  router.hang_up();
}

TEST_CASE("a challenge is answered as other implementations answer it") {
  ScriptedRouter router;
  SUBCASE("ticket") {
    CHECK(log_in(router, "ticket", "sesame", Value::object()) ==
          Value{5, "sesame", Value::object()});
    CHECK(router.hello[2]["authid"] == "ada");
    CHECK(router.hello[2]["authmethods"] == Value::array({"ticket"}));
  }
  // The signatures are those of Autobahn for Python and PyNaCl.
  SUBCASE("WAMP-CRA") {
    CHECK(log_in(router, "wampcra", "sesame", {{"challenge", "nonce"}})[1] ==
          "zI3+n84E6XD53y/BYN6CATWiBTVTrSLVCQbPQSOegG8=");
  }
  SUBCASE("salted WAMP-CRA") {
    const Value extra{
        {"challenge", "nonce"}, {"salt", "pepper"}, {"iterations", 100}, {"keylen", 16}};
    CHECK(log_in(router, "wampcra", "sesame", extra)[1] ==
          "9855Un8k2jNJsqoROyxdD2jXCEpdCItF67+wlpJ3O2Q=");
  }
  SUBCASE("cryptosign") {
    const std::string challenge(64, 'f');
    CHECK(log_in(router, "cryptosign", std::string(64, '1'), {{"challenge", challenge}})[1] ==
          "3bb4d237160d0dfbb208dbaf03981bfcad011e30d1786fccac7bfbe0326aaf1d"
          "bc0537c0e711e0ef6b3698348608f9fde96b9b360fce49c0c15e84c3d87ad108" +
              challenge);
    CHECK(router.hello[2]["authextra"]["pubkey"] ==
          "d04ab232742bb4ab3a1368bd4615e4e6d0224ab71a016baf8520a332c9778737");
  }
}

TEST_CASE("a login that cannot work fails, and gives no secret away") {
  ScriptedRouter router;
  const auto failure = [&](const std::string& method, const std::string& secret) {
    return error_of([&] { router.connect({.authmethod = method, .secret = secret}); });
  };
  SUBCASE("a challenge for another method") {
    router.send(R"([4, "ticket", {}])");
    CHECK(failure("wampcra", "sesame") == "wamp.error.protocol_violation");
  }
  SUBCASE("endless key stretching") {
    router.send(
        R"([4, "wampcra", {"challenge": "", "salt": "", "keylen": 32, "iterations": 2e9}])");
    CHECK(failure("wampcra", "sesame") == "wamp.error.protocol_violation");
  }
  SUBCASE("no secret") { CHECK(failure("ticket", "") == "wamp.error.invalid_argument"); }
  SUBCASE("no method") { CHECK(failure("", "sesame") == "wamp.error.invalid_argument"); }
  SUBCASE("a bad key") { CHECK(failure("cryptosign", "xy") == "wamp.error.invalid_argument"); }
}

TEST_CASE("progressive results come in order before the last, also to a handler that waits") {
  ScriptedRouter router;
  Collector<int> seen;
  Client client = router.join();
  const auto count = [&] {
    const auto on_progress = [&](const Result& part) { seen.add(part.value()); };
    seen.add(client.call("count", {}, {}, {.on_progress = on_progress}).value());
  };
  std::future<void> caller;
  SUBCASE("on another thread") { caller = in_background(count); }
  SUBCASE("in a handler") {
    router.subscribe(client, 5, [&](const Event&) { count(); });
    router.send_event(5, 0);
  }
  const Value call = router.next();
  CHECK(call[2] == Value{{"receive_progress", true}});
  for (int n = 1; n <= 3; ++n) {
    router.send(Value{50, call[1], {{"progress", n < 3}}, Value::array({n})}.dump());
  }
  CHECK(seen.wait_for(3) == std::vector{1, 2, 3});
  router.hang_up();
}

TEST_CASE("a timeout goes to the router, and the call is cancelled when it passes") {
  ScriptedRouter router;
  Client client = join_full_dealer(router);
  CHECK(error_of([&] { client.call("slow", {}, {}, {.timeout = 5ms}); }) == "wamp.error.timeout");
  CHECK(router.next()[2] == Value{{"timeout", 5}});
  CHECK(router.next() == Value{49, 1, {{"mode", "killnowait"}}});
  router.hang_up();
}

TEST_CASE(
    "a cancelled call ends with the router's answer, or at once if the router cannot cancel") {
  ScriptedRouter router;
  bool can_cancel = false;
  SUBCASE("it can") { can_cancel = true; }
  SUBCASE("it cannot") {}
  Client client = can_cancel ? join_full_dealer(router) : router.join();
  const PendingCall call = client.call_async("slow");
  call.cancel(CancelMode::kill);
  router.next();
  if (can_cancel) {
    CHECK(router.next() == Value{49, 1, {{"mode", "kill"}}});
    router.send(R"([8, 48, 1, {}, "wamp.error.canceled"])");
  }
  CHECK(error_of([&] { call.get(); }) == "wamp.error.canceled");
  client.publish("next");
  CHECK(router.next()[0] == 16);
  router.hang_up();
}

TEST_CASE("a procedure sends progress only to a caller that asked for it") {
  ScriptedRouter router;
  Client client = router.join();
  router.serve(client, 9, [](const Invocation& call) { call.reply(call.progress("part")); });
  router.send("[68, 1, 9, {}]");
  CHECK(router.next() == Value::parse("[70, 1, {}, [false]]"));
  router.send(R"([68, 2, 9, {"receive_progress": true}])");
  CHECK(router.next() == Value::parse(R"([70, 2, {"progress": true}, ["part"]])"));
  CHECK(router.next() == Value::parse("[70, 2, {}, [true]]"));
  router.hang_up();
}

TEST_CASE("a procedure learns of an interrupt, whether it is still running or not") {
  ScriptedRouter router;
  Collector<bool> started;
  Client client = router.join();
  bool keeps_running = false;
  SUBCASE("running") { keeps_running = true; }
  SUBCASE("returned") {}
  router.serve(client, 9, [&](const Invocation& call) {
    started.add(call.interrupted());
    if (!keeps_running) return call.on_interrupt([call] { call.fail(Error("stopped")); });
    while (!call.interrupted()) std::this_thread::yield();
    call.fail(Error("stopped"));
  });
  router.send("[68, 1, 9, {}]");
  CHECK_FALSE(started.first());
  router.send("[69, 44, {}]");  // for a call that is long gone
  router.send("[69, 1, {}]");
  CHECK(router.next()[4] == "stopped");
  router.hang_up();
}

TEST_CASE("the end of the session interrupts the calls that it has not answered") {
  ScriptedRouter router;
  Collector<int> interrupted;
  Client client = router.join();
  router.serve(client, 9, [&](const Invocation& call) {
    call.on_interrupt([&, call] { interrupted.add(call.args().at(0)); });
    if (call.args().at(0) == 1) call.reply();
  });
  router.send("[68, 1, 9, {}, [1]]");
  router.send("[68, 2, 9, {}, [2]]");
  router.hang_up();
  CHECK(interrupted.first() == 2);
  client.leave();
  CHECK(interrupted.size() == 1);
}

TEST_CASE("a revocation ends its handler, and says why") {
  ScriptedRouter router;
  Collector<std::string> told;
  Client client = router.join();
  auto subscribed = in_background([&] {
    const Subscription news = client.subscribe("news", [&](const Event&) { told.add("event"); },
                                               {.on_revoked = told.sink()});
    client.register_procedure("work", [&](const Invocation&) { told.add("call"); },
                              {.on_revoked = told.sink()});
    return news;
  });
  router.grant(32, 5);
  router.grant(64, 9);
  const Subscription news = subscribed.get();
  router.send(R"([35, 0, {"subscription": 5, "reason": "why.one"}])");
  router.send(R"([67, 0, {"registration": 9, "reason": "why.two"}])");
  router.send_event(5, 1);
  router.send("[68, 1, 9, {}]");
  CHECK(router.next()[4] == "wamp.error.no_such_procedure");
  CHECK(told.items() == std::vector<std::string>{"why.one", "why.two"});
  CHECK(error_of([&] { client.unsubscribe(news); }) == "wamp.error.no_such_subscription");
  router.hang_up();
}

TEST_CASE("timed tasks run in order between events, and not before their time") {
  ScriptedRouter router;
  Collector<int> ran;
  const auto session = std::make_shared<Client::Impl>(
      std::make_unique<transports::ClientChannel>(router.pipe, Serializer::json, 4096),
      ClientOptions{});
  router.send("[2, 77, {}]");
  session->join(Value::object());
  router.next();
  Client client(session);
  const Instant start = std::chrono::steady_clock::now();
  Latch latch;
  router.subscribe(client, 5, [&](const Event& event) {
    latch.pass();
    ran.add(event.args().at(0));
    if (event.args().at(0) == 2) session->post_at(start, [&] { ran.add(3); });
  });
  session->post_at(start + 1h, [&] { ran.add(-1); });
  for (const int n : {1, 2, 4}) router.send_event(5, n);
  latch.open();
  ran.wait_for(4);
  session->post_at(std::chrono::steady_clock::now() + 5ms, [&] { ran.add(5); });
  ran.wait_for(5);
  router.hang_up();
  client.leave();
  CHECK(ran.items() == std::vector{1, 2, 3, 4, 5});
}

TEST_CASE("a dead letter that does not fit a Value hides no other") {
  ScriptedRouter router;
  Client client = router.join();
  auto listed = in_background([&] { return Queue(client, "s", "q").dead_letters(); });
  const std::string rest = R"("attempt": 5, "publication": 1, "topic": "t", "time_ms": 0, )"
                           R"("kwargs": {}})";
  router.send("[50, " + router.next()[1].dump() + ", {}, [[" +
              R"({"sequence": 1, "args": [1180591620717411303424], )" + rest + ", " +
              R"({"sequence": 2, "attempt": 5, "corrupt": true}, )" +
              R"({"sequence": 3, "args": [7], )" + rest + "]]]");
  const std::vector<DeadLetter> all = listed.get();
  REQUIRE(all.size() == 3);
  CHECK((all[0].unrepresentable && all[0].event.sequence == 1 && all[0].attempts == 5));
  CHECK((all[1].corrupt && all[1].event.sequence == 2));
  CHECK((!all[2].unrepresentable && all[2].event.args == Value::array({7})));
  router.hang_up();
}

}  // namespace
}  // namespace spillway::test
