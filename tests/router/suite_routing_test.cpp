// Publishing, subscribing and calling, on every route.
#include <limits>
#include <stdexcept>
#include <thread>

#include "support/suite.hpp"

namespace spillway::test {
namespace {

using Numbers = std::vector<int>;
using Texts = std::vector<std::string>;

void echo(const Invocation& call) { call.reply(call.args(), call.kwargs()); }

TEST_CASE("a subscriber gets a publication with its arguments and its id") {
  on_every_route([](RouterRig& rig) {
    Collector<Value> seen;
    Client subscriber = rig.connect();
    Client publisher = rig.connect();
    subscriber.subscribe("news", [&](const Event& event) {
      seen.add({event.topic(), event.args(), event.kwargs(), event.publication()});
    });
    const auto id = publisher.publish("news", {1, "two"}, {{"three", 3.5}}, {.acknowledge = true});
    CHECK(seen.first() == Value{"news", {1, "two"}, {{"three", 3.5}}, id});
  });
}

TEST_CASE("patterns match their topics, and the event names the topic") {
  on_every_route([](RouterRig& rig) {
    Collector<std::string> exact;
    Collector<std::string> prefix;
    Collector<std::string> wildcard;
    const auto into = [](Collector<std::string>& topics) {
      return [&topics](const Event& event) { topics.add(std::string(event.topic())); };
    };
    Client subscriber = rig.connect();
    Client publisher = rig.connect();
    subscriber.subscribe("shop.tea", into(exact));
    subscriber.subscribe("shop.", into(prefix), {.match = Match::prefix});
    subscriber.subscribe("..sold", into(wildcard), {.match = Match::wildcard});
    for (const char* topic : {"shop.tea", "shop.tea.sold", "farm.egg.sold", "farm.egg"}) {
      publish_acknowledged(publisher, topic);
    }
    catch_up(subscriber);
    CHECK(exact.items() == Texts{"shop.tea"});
    CHECK(prefix.items() == Texts{"shop.tea", "shop.tea.sold"});
    CHECK(wildcard.items() == Texts{"shop.tea.sold", "farm.egg.sold"});
  });
}

TEST_CASE("a publisher gets its own events only if it asks to, and until it unsubscribes") {
  on_every_route([](RouterRig& rig) {
    Collector<int> first;
    Collector<int> second;
    Client client = rig.connect();
    const Subscription one = client.subscribe("news", first_argument_into(first));
    const Subscription two = client.subscribe("news", first_argument_into(second));
    const auto publish = [&](int value, bool exclude_me) {
      client.publish("news", value, {}, {.exclude_me = exclude_me});
      catch_up(client);
    };
    publish(1, true);
    publish(2, false);
    client.unsubscribe(one);
    publish(3, false);
    client.unsubscribe(two);
    publish(4, false);
    CHECK(first.items() == Numbers{2});
    CHECK(second.items() == Numbers{2, 3});
  });
}

TEST_CASE("a refused request throws, and the session goes on") {
  on_every_route([](RouterRig& rig) {
    Client client = rig.connect();
    client.register_procedure("echo", echo);
    CHECK(error_of([&] { client.subscribe("a..b", {}); }) == "wamp.error.invalid_uri");
    CHECK(error_of([&] { publish_acknowledged(client, "wamp.session.on_join"); }) != "no error");
    CHECK(error_of([&] { client.call("absent"); }) == "wamp.error.no_such_procedure");
    CHECK(error_of([&] { client.register_procedure("echo", echo); }) ==
          "wamp.error.procedure_already_exists");
    CHECK(client.call("echo", 5).value() == 5);
  });
}

TEST_CASE("each publisher's events arrive in order, across topics") {
  constexpr int kEach = 1200;
  on_every_transport([](RouterRig& rig) {
    std::array<Collector<int>, 2> seen;
    Client subscriber = rig.connect();
    for (const char* topic : {"even", "odd"}) {
      subscriber.subscribe(
          topic, [&](const Event& event) { seen.at(event.args()[0]).add(event.args()[1]); });
    }
    const auto publish = [&](int who) {
      Client publisher = rig.connect();
      for (int i = 0; i < kEach; ++i) publisher.publish(i % 2 == 0 ? "even" : "odd", {who, i});
    };
    const std::jthread other(publish, 1);
    publish(0);
    for (const auto& numbers : seen) CHECK(counts_up_to(numbers.wait_for(kEach), kEach));
  });
}

TEST_CASE("a call gets its result or its error") {
  on_every_route([](RouterRig& rig) {
    Client callee = rig.connect();
    Client caller = rig.connect();
    const Registration registration = callee.register_procedure("echo", echo);
    callee.register_procedure("refuse", [](const Invocation&) {
      throw Error("shop.sold_out", "no tea", {{"left", 0}});
    });
    callee.register_procedure("crash", [](const Invocation&) { throw std::logic_error("a bug"); });

    const Result result = caller.call("echo", {1, 2}, {{"key", "value"}});
    CHECK(result.args == Value{1, 2});
    CHECK(result.kwargs == Value{{"key", "value"}});
    CHECK_THROWS_WITH_AS(caller.call("refuse"), "shop.sold_out: no tea", Error);
    CHECK(error_of([&] { caller.call("crash"); }) == "wamp.error.runtime_error");
    callee.unregister(registration);
    CHECK(error_of([&] { caller.call("echo"); }) == "wamp.error.no_such_procedure");
  });
}

TEST_CASE("calls arrive in order, and may be answered later in any order") {
  constexpr int kCalls = 20;
  on_every_route([](RouterRig& rig) {
    Collector<Invocation> invocations;
    Client callee = rig.connect();
    Client caller = rig.connect();
    callee.register_procedure("later", invocations.sink());
    std::vector<PendingCall> calls;
    calls.reserve(kCalls);
    for (int i = 0; i < kCalls; ++i) calls.push_back(caller.call_async("later", i));
    const auto waiting = invocations.wait_for(kCalls);
    for (int i = kCalls - 1; i >= 0; --i) waiting.at(static_cast<std::size_t>(i)).reply(i);
    Numbers results;
    for (const PendingCall& call : calls) results.push_back(call.get().value());
    CHECK(counts_up_to(results, kCalls));
  });
}

TEST_CASE("a procedure may call another before it answers") {
  on_every_route([](RouterRig& rig) {
    Client back = rig.connect();
    Client front = rig.connect();
    back.register_procedure("echo", echo);
    front.register_procedure(
        "relay", [&](const Invocation& call) { call.reply(front.call("echo", call.args()).args); });
    CHECK(rig.connect().call("relay", "through").value() == "through");
  });
}

TEST_CASE("a callee that leaves fails the calls that it had") {
  on_every_route([](RouterRig& rig) {
    Collector<Invocation> invocations;
    Client callee = rig.connect();
    Client caller = rig.connect();
    callee.register_procedure("never", invocations.sink());
    const PendingCall call = caller.call_async("never");
    invocations.first();
    callee.leave();
    CHECK(error_of([&] { call.get(); }) == "wamp.error.canceled");
    CHECK(error_of([&] { caller.call("never"); }) == "wamp.error.no_such_procedure");
  });
}

TEST_CASE("realms share nothing, and an unknown one is refused") {
  on_every_route([](RouterRig& rig) {
    Collector<int> seen;
    Client here = rig.connect();
    Client there = rig.connect({.realm = "other"});
    here.subscribe("news", first_argument_into(seen));
    here.register_procedure("echo", echo);
    publish_acknowledged(there, "news", 1);
    catch_up(here);
    CHECK(seen.size() == 0);
    CHECK(error_of([&] { there.call("echo"); }) == "wamp.error.no_such_procedure");
    CHECK(there.call("wamp.session.count").value() == 1);
    CHECK(error_of([&] { rig.connect({.realm = "absent"}); }) == "wamp.error.no_such_realm");
  });
}

TEST_CASE("bytes and 64-bit integers pass between any two serializers") {
  const Value args{Value::binary({0, 1, 255}),
                   std::numeric_limits<std::uint64_t>::max(),
                   std::numeric_limits<std::int64_t>::min(),
                   (std::uint64_t{1} << 53) + 1,
                   "Grüße \"\n",
                   {{"nested", {nullptr, true, 0.1}}}};
  on_every_route([&](RouterRig& rig) {
    Client sender = rig.connect();
    for (const Serializer serializer : kSerializers) {
      Collector<Value> seen;
      Client receiver = rig.connect(rig.route().transport, serializer);
      receiver.subscribe("data", [&](const Event& event) { seen.add(event.args()); });
      receiver.register_procedure("echo", echo);
      sender.publish("data", args);
      // As text, because comparing values would convert between kinds of number.
      CHECK(seen.first().dump() == args.dump());
      CHECK(seen.first()[0].is_binary());
      CHECK(sender.call("echo", args).args.dump() == args.dump());
    }
  });
}

TEST_CASE("a message larger than every buffer arrives whole") {
  const std::string large(std::size_t{1} << 20, 'x');
  on_every_transport([&](RouterRig& rig) {
    Client client = rig.connect();
    client.register_procedure("echo", echo);
    const bool intact = client.call("echo", large).value() == large;
    CHECK(intact);
  });
}

TEST_CASE("a message past the router's limit costs only its sender") {
  on_every_transport(
      [](RouterRig& rig) {
        Collector<SessionEnd> ends;
        Client neighbour = rig.connect();
        Client sender = rig.connect({.on_end = ends.sink()});
        const auto error = error_of([&] { sender.call("echo", std::string(5000, 'x')); });
        if (rig.route().transport == TransportKind::ws) {
          // WebSocket has no way to tell a client the limit beforehand.
          CHECK(error == "spillway.error.session_ended");
          CHECK(ends.first().reason == "wamp.error.protocol_violation");
        } else {
          CHECK(error == "wamp.error.payload_size_exceeded");
          CHECK_NOTHROW(catch_up(sender));
        }
        CHECK_NOTHROW(catch_up(neighbour));
      },
      "[limits]\nmax_message = \"4KiB\"");
}

}  // namespace
}  // namespace spillway::test
