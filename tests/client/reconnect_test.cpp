#include <array>
#include <atomic>

#include "client/scripted_router.hpp"

namespace spillway::test {
namespace {

using namespace std::chrono_literals;
using Story = std::vector<std::string>;

// Each dial reaches the next scripted router. `story` has what the program was told, in order.
struct Reconnecting {
  Reconnecting() = default;
  Reconnecting(const Reconnecting&) = delete;
  Reconnecting& operator=(const Reconnecting&) = delete;
  ~Reconnecting() {
    for (const ScriptedRouter& router : routers) router.hang_up();
  }

  void start(std::chrono::milliseconds pause = 1ms) {
    options.reconnect = {
        .resume_id = resume_id,
        .first_pause = pause,
        .longest_pause = pause,
        .on_disconnect = [this](const SessionEnd& end, auto) { story.add("lost " + end.reason); },
        .on_reconnect = [this](bool resumed) { story.add(resumed ? "resumed" : "not resumed"); }};
    options.on_end = [this](const SessionEnd& end) { story.add("end " + end.reason); };
    first.send("[2, 77, {}]");
    client = client::connect([this] { return dial(); }, options);
    first.hello = first.next();
  }

  std::unique_ptr<transports::ClientChannel> dial() {
    if (unreachable > 0) {
      --unreachable;
      throw Error("wamp.error.network_failure", "nobody is there");
    }
    return std::make_unique<transports::ClientChannel>(routers.at(dials++).pipe, Serializer::json,
                                                       ScriptedRouter::kMaxMessage);
  }

  // Returns the authextra of the client's HELLO.
  static Value welcome(ScriptedRouter& router, bool resumed = true) {
    router.hello = router.next();
    router.send(Value{2, 78, {{"authextra", {{"resumed", resumed}}}}}.dump());
    return router.hello[2]["authextra"];
  }

  Subscription subscribe(const char* topic, int id, const SubscribeOptions& how = {}) {
    auto subscribed = in_background([&] {
      return client.subscribe(
          topic,
          [this, topic](const Event& event) {
            story.add(topic + (" " + std::to_string(event.publication())));
          },
          how);
    });
    first.grant(32, id);
    return subscribed.get();
  }

  static void publish(const ScriptedRouter& router, int subscription, int publication) {
    router.send(Value{36, subscription, publication, Value::object()}.dump());
  }

  static void refuse(ScriptedRouter& router, const char* error) {
    const Value request = router.next();
    router.send(Value{8, request[0], request[1], Value::object(), error}.dump());
  }

  // Expects a call, and answers it. Returns its arguments.
  static Value answer(ScriptedRouter& router, const char* procedure, int result) {
    const Value call = router.next();
    REQUIRE(call[3] == procedure);
    router.send(Value{50, call[1], Value::object(), Value::array({result})}.dump());
    return call[4];
  }

  static void offer(const ScriptedRouter& router, int subscription, int listener, int id) {
    const Value notice{{"listener", listener}, {"offer", id}, {"topic", "t"}, {"subscribers", 1}};
    router.send(Value{36, subscription, 500, Value::object(), Value::array({notice})}.dump());
  }

  const std::string lost = "lost wamp.error.network_failure";
  std::array<ScriptedRouter, 3> routers;
  ScriptedRouter& first = routers[0];
  ScriptedRouter& second = routers[1];
  ScriptedRouter& third = routers[2];
  std::atomic<std::size_t> dials = 0;
  std::atomic<int> unreachable = 0;
  std::string resume_id;
  ClientOptions options;
  Collector<std::string> story;
  Latch latch;
  Collector<Invocation> invocations;
  Collector<Offer> offers;
  Client client{nullptr};
};

TEST_CASE_FIXTURE(Reconnecting, "a client subscribes again, and resumes after its last event") {
  start();
  const Subscription news = subscribe("news", 5, {.match = Match::prefix});
  subscribe("spillway.session.on_gap", 6);
  publish(first, 5, 100);
  publish(first, 6, 101);
  first.hang_up();

  const Value extra = welcome(second);
  CHECK(extra["resume"] == first.hello[2]["authextra"]["resume"]);
  CHECK(extra["resume"].get<std::string>().size() == 32);
  CHECK_FALSE(first.hello[2]["authextra"].contains("resume_after"));
  CHECK(extra["resume_after"] == 100);
  CHECK(second.next() == Value::parse(R"([32, 1, {"match": "prefix"}, "news"])"));
  second.send("[33, 1, 6]");
  publish(second, 6, 102);
  second.grant(32, 7);
  CHECK(story.wait_for(5) ==
        Story{"news 100", "spillway.session.on_gap 101", lost, "resumed", "news 102"});
  CHECK(client.session_id() == 78);
  CHECK(client.resumed());

  auto unsubscribed = in_background([&] { client.unsubscribe(news); });
  CHECK(second.next() == Value{34, 3, 6});
  second.send("[35, 3]");
  unsubscribed.get();
}

TEST_CASE_FIXTURE(Reconnecting, "every event that was read is handled before the client dials") {
  start();
  first.subscribe(client, 5, [&](const Event& event) {
    latch.pass();
    story.add(std::to_string(event.publication()) + " after dials: " + std::to_string(dials));
  });
  publish(first, 5, 1);
  latch.wait_for_arrival();
  publish(first, 5, 2);
  first.hang_up();
  latch.open();
  CHECK(welcome(second)["resume_after"] == 2);
  CHECK(story.items() == Story{"1 after dials: 1", "2 after dials: 1", lost});
}

TEST_CASE_FIXTURE(Reconnecting, "a publication that matches twice reaches each handler once") {
  start();
  subscribe("one", 1);
  subscribe("two", 2);
  subscribe("three", 3);
  publish(first, 1, 100);
  publish(first, 2, 100);
  first.hang_up();
  welcome(second);
  for (const int id : {1, 2, 3}) second.grant(32, id);
  publish(second, 2, 100);
  publish(second, 3, 100);
  CHECK(story.wait_for(5) == Story{"one 100", "two 100", lost, "resumed", "three 100"});
}

TEST_CASE_FIXTURE(Reconnecting, "a cut during the renewal hides neither events nor a lost state") {
  start();
  subscribe("one", 1);
  subscribe("two", 2);
  publish(first, 1, 100);
  first.hang_up();
  welcome(second, /*resumed=*/false);
  second.grant(32, 8);
  Story expected{"one 100", lost, lost, "not resumed"};
  Value position;
  SUBCASE("before any event, the old position is void") {}
  SUBCASE("after an event") {
    publish(second, 8, 200);
    expected.insert(expected.begin() + 2, "one 200");
    position = 200;
  }
  second.hang_up();
  CHECK(welcome(third)["resume_after"] == position);
  third.grant(32, 8);
  third.grant(32, 9);
  CHECK(story.wait_for(expected.size()) == expected);
}

TEST_CASE_FIXTURE(Reconnecting, "a client logs in again with the program's ID, once it can dial") {
  resume_id = "till 4";
  options = {.authid = "ada", .authmethod = "ticket", .secret = "sesame"};
  start();
  unreachable = 2;
  first.hang_up();
  CHECK(second.next() == first.hello);
  CHECK(first.hello[2]["authextra"]["resume"] == "till 4");
  second.send(R"([4, "ticket", {}])");
  CHECK(second.next()[1] == "sesame");
  second.send("[2, 78, {}]");
  CHECK(story.wait_for(4) == Story{lost, lost, lost, "not resumed"});
}

TEST_CASE("a client tries again after a shutdown, and after a refusal that will pass") {
  for (const std::string reason : {"wamp.error.unavailable", "spillway.error.too_many_failures",
                                   "wamp.close.system_shutdown"}) {
    Reconnecting rig;
    rig.start();
    rig.first.send(R"([6, {}, "wamp.close.system_shutdown"])");
    rig.second.send(Value{3, Value::object(), reason}.dump());
    Reconnecting::welcome(rig.third);
    CHECK(rig.story.wait_for(3) ==
          Story{"lost wamp.close.system_shutdown", "lost " + reason, "resumed"});
  }
}

TEST_CASE("a client that is killed, evicted or replaced does not come back") {
  for (const std::string reason :
       {"wamp.close.killed", "spillway.close.slow_client", "spillway.close.replaced"}) {
    Reconnecting rig;
    rig.start();
    rig.first.send(Value{6, Value::object(), reason}.dump());
    CHECK(rig.story.first() == "end " + reason);
    CHECK(rig.dials == 1);
  }
}

TEST_CASE_FIXTURE(Reconnecting, "a denied login ends a client that reconnects") {
  start();
  second.send(R"([3, {}, "wamp.error.authentication_denied"])");
  first.hang_up();
  CHECK(story.wait_for(2) == Story{lost, "end wamp.error.authentication_denied"});
}

TEST_CASE_FIXTURE(Reconnecting, "requests fail at a cut and during the pause, which leave() ends") {
  start(1h);
  const Subscription news = subscribe("news", 5);
  const Registration work = first.serve(client, 9, invocations.sink());
  const PendingCall call = client.call_async("slow");
  first.hang_up();
  CHECK_THROWS_WITH(
      call.get(),
      "spillway.error.session_ended: the session has ended: wamp.error.network_failure");
  story.first();
  CHECK_FALSE(client.is_joined());
  CHECK(error_of([&] { client.publish("news"); }) == "spillway.error.session_ended");
  CHECK(error_of([&] { client.subscribe("more", {}); }) == "spillway.error.session_ended");
  client.unsubscribe(news);
  client.unregister(work);
  CHECK(error_of([&] { client.unsubscribe(news); }) == "wamp.error.no_such_subscription");
  CHECK(error_of([&] { client.unregister(work); }) == "wamp.error.no_such_registration");
  client.leave();
  CHECK(story.items() == Story{lost, "end wamp.error.network_failure"});
}

TEST_CASE_FIXTURE(Reconnecting, "leave() does not wait for a login that gets no answer") {
  options.timeout = 1h;
  start();
  first.hang_up();
  second.next();
  client.leave();
  CHECK(story.items() == Story{lost, "end wamp.error.network_failure"});
  CHECK(dials == 2);
}

TEST_CASE_FIXTURE(Reconnecting, "a procedure is registered again, and old calls stay unanswered") {
  start();
  const Registration work = first.serve(client, 9, invocations.sink());
  first.send("[68, 1, 9, {}]");
  first.hang_up();
  welcome(second);
  second.grant(64, 4);
  second.send("[68, 1, 4, {}]");
  const std::vector<Invocation> calls = invocations.wait_for(2);
  CHECK(calls[0].interrupted());
  CHECK_FALSE(calls[1].interrupted());
  calls[0].reply("old");
  calls[1].reply("new");
  CHECK(second.next() == Value::parse(R"([70, 1, {}, ["new"]])"));

  // Its UNREGISTER is cut off, and still it does not come back.
  auto unregistered = in_background([&] { return error_of([&] { client.unregister(work); }); });
  CHECK(second.next() == Value{66, 2, 4});
  second.hang_up();
  CHECK(unregistered.get() == "spillway.error.session_ended");
  welcome(third);
  CHECK(story.wait_for(4) == Story{lost, "resumed", lost, "resumed"});
}

TEST_CASE_FIXTURE(Reconnecting,
                  "what the new session is refused is revoked, unless that will pass") {
  start();
  subscribe("news", 5, {.on_revoked = story.sink()});
  auto registered =
      in_background([&] { client.register_procedure("work", {}, {.on_revoked = story.sink()}); });
  first.grant(64, 9);
  registered.get();
  first.hang_up();
  welcome(second);
  refuse(second, "wamp.error.procedure_already_exists");
  refuse(second, "wamp.error.authorization_failed");
  welcome(third);
  refuse(third, "wamp.error.not_authorized");
  CHECK(story.wait_for(5) == Story{lost, "wamp.error.procedure_already_exists",
                                   "lost wamp.error.unavailable", "wamp.error.not_authorized",
                                   "resumed"});
}

TEST_CASE_FIXTURE(Reconnecting, "a provider stops its topics at a cut, and listens again") {
  options.on_handler_error = [this](const std::exception_ptr& error) {
    story.add(error_of([&] { std::rethrow_exception(error); }));
  };
  start();
  auto providing =
      in_background([&] { return client.provide("t", offers.sink(), {.heartbeat = 0ms}); });
  first.grant(32, 1);
  first.grant(32, 2);
  answer(first, "spillway.listen.start", 30);
  const Provider provider = providing.get();
  offer(first, 2, 30, 1);
  offer(first, 2, 30, 2);
  offers.wait_for(2)[0].accept([&](auto) { story.add("start"); },
                               [&](std::string_view why) { story.add(std::string(why)); });
  answer(first, "spillway.listen.accept", 1);
  story.first();
  first.hang_up();

  CHECK_FALSE(welcome(second).contains("resume_after"));
  second.grant(32, 3);
  second.grant(32, 4);
  CHECK(answer(second, "spillway.listen.start", 31) == Value::array({"t"}));
  offer(second, 4, 31, 7);
  const std::vector<Offer> all = offers.wait_for(3);
  CHECK(provider.listener_id() == 31);
  all[1].accept({}, {});  // of the former session
  all[2].accept({}, {});
  CHECK(answer(second, "spillway.listen.accept", 2) == Value::array({7}));
  second.hang_up();

  welcome(third);
  third.grant(32, 5);
  third.grant(32, 6);
  refuse(third, "wamp.error.not_authorized");
  third.grant(34);
  third.grant(34);
  CHECK(story.wait_for(7) == Story{"start", "session_ended", lost, "resumed", lost,
                                   "wamp.error.not_authorized", "resumed"});
}

TEST_CASE("pauses that make no sense are refused before the client dials") {
  for (const ReconnectOptions& bad :
       {ReconnectOptions{.first_pause = 0ms}, ReconnectOptions{.longest_pause = 1ms},
        ReconnectOptions{.ping_after = -1ms}}) {
    CHECK(error_of([&] { client::connect(client::Dial{}, {.reconnect = bad}); }) ==
          "wamp.error.invalid_argument");
  }
}

}  // namespace
}  // namespace spillway::test
