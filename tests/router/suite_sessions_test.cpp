// How sessions begin and end, on every route.
#include <algorithm>
#include <memory>
#include <optional>

#include "support/suite.hpp"

namespace spillway::test {
namespace {

TEST_CASE("an observer sees sessions join and leave, and can ask about them") {
  on_every_route([](RouterRig& rig) {
    Collector<Value> joined;
    Collector<std::uint64_t> left;
    Client observer = rig.connect();
    observer.subscribe("wamp.session.on_join", first_argument_into(joined));
    observer.subscribe("wamp.session.on_leave", first_argument_into(left));
    Client visitor = rig.connect();
    const std::uint64_t id = visitor.session_id();
    CHECK(joined.first()["session"] == id);
    CHECK(observer.call("wamp.session.count").value() == 2);
    CHECK(std::ranges::count(
              observer.call("wamp.session.list").value().get<std::vector<std::uint64_t>>(), id) ==
          1);
    CHECK(observer.call("wamp.session.get", id).value() == joined.first());
    visitor.leave();
    CHECK(left.first() == id);
    CHECK(error_of([&] { observer.call("wamp.session.get", id); }) == "wamp.error.no_such_session");
  });
}

TEST_CASE("a session that is killed from a handler learns why, and its calls fail") {
  on_every_route([](RouterRig& rig) {
    Collector<SessionEnd> ends;
    Collector<Invocation> kept;
    Client admin = rig.connect();
    Client victim = rig.connect({.on_end = ends.sink()});
    admin.register_procedure("provoke", [&](const Invocation& call) {
      kept.add(call);
      admin.call("wamp.session.kill", call.args(), {{"reason", "app.banned"}, {"message", "out"}});
    });
    CHECK(error_of([&] { victim.call("provoke", victim.session_id()); }) ==
          "spillway.error.session_ended");
    CHECK(ends.first().reason == "app.banned");
    CHECK(ends.first().message == "out");
    CHECK(admin.call("wamp.session.count").value() == 1);
  });
}

TEST_CASE("what was published before the publisher was destroyed arrives") {
  constexpr int kCount = 1500;
  on_every_transport([](RouterRig& rig) {
    Collector<int> seen;
    Client subscriber = rig.connect();
    subscriber.subscribe("news", first_argument_into(seen));
    {
      Client publisher = rig.connect();
      for (int i = 0; i < kCount; ++i) publisher.publish("news", i);
    }
    catch_up(subscriber);
    CHECK(counts_up_to(seen.items(), kCount));
  });
}

TEST_CASE("a client outlives its router, with a call in flight") {
  on_every_route([](RouterRig& rig) {
    Collector<SessionEnd> ends;
    Collector<Invocation> kept;
    Client client = rig.connect({.on_end = ends.sink()});
    client.register_procedure("never", kept.sink());
    const PendingCall call = client.call_async("never");
    kept.first();
    std::make_unique<Router>(std::move(rig.router())).reset();

    CHECK(ends.first().reason == "wamp.close.system_shutdown");
    CHECK_THROWS_AS(call.get(), Error);
    CHECK_NOTHROW(kept.first().reply());
    CHECK(error_of([&] { client.publish("news"); }) == "spillway.error.session_ended");
  });
}

TEST_CASE("a client may be destroyed by its own handler") {
  on_every_route([](RouterRig& rig) {
    Collector<std::string> log;
    Collector<int> last_words;
    Client other = rig.connect();
    other.subscribe("last.words", first_argument_into(last_words));
    auto client = std::make_unique<Client>(
        rig.connect({.on_end = [&](const SessionEnd& end) { log.add(end.reason); }}));
    Latch subscribed;
    client->subscribe("stop", [&](const Event&) {
      subscribed.pass();
      client->publish("last.words", 1);
      client.reset();
      log.add("destroyed");
    });
    subscribed.open();
    other.publish("stop");
    other.publish("stop");
    CHECK(log.wait_for(2) == std::vector<std::string>{"wamp.close.goodbye_and_out", "destroyed"});
    CHECK(last_words.first() == 1);
    CHECK(other.call("wamp.session.count").value() == 1);
  });
}

TEST_CASE("a client may be destroyed by its on_end") {
  on_every_transport([](RouterRig& rig) {
    Collector<bool> destroyed;
    Latch stored;
    std::optional<Client> client;
    client = rig.connect({.on_end = [&](const SessionEnd&) {
      stored.pass();
      client.reset();
      destroyed.add(true);
    }});
    stored.open();
    CHECK(rig.router().shutdown().sessions_cut_short == 0);
    destroyed.first();
    CHECK_FALSE(client.has_value());
  });
}

TEST_CASE("assigning to a client ends the session that it held") {
  on_every_transport([](RouterRig& rig) {
    Client client = rig.connect();
    client = rig.connect();
    CHECK(client.call("wamp.session.list").value() == Value::array({client.session_id()}));
  });
}

TEST_CASE("a router that has shut down refuses an in-process client") {
  RouterRig rig({});
  rig.router().shutdown();
  CHECK(error_of([&] { rig.connect(); }) == "wamp.close.system_shutdown");
}

TEST_CASE("a URL that makes no sense is refused") {
  CHECK(error_of([] { Client::connect("carrier-pigeon"); }) == "wamp.error.invalid_argument");
}

}  // namespace
}  // namespace spillway::test
