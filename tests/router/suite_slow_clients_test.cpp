// What happens to a subscriber whose handler blocks, on every transport.
#include <algorithm>
#include <future>

#include "support/stalled_subscriber.hpp"

namespace spillway::test {
namespace {

constexpr std::uint64_t kLimit = 8;

// Checks what must hold under every dropping policy.
void overflow_and_resume(StalledSubscriber& stall, const std::string& policy) {
  stall.publish_until_backlog("dropped", 3 * kLimit);
  CHECK(stall.backlog()["queued_events"] <= kLimit);
  CHECK(stall.slow.first()["policy"] == policy);
  stall.resume();

  const std::uint64_t dropped = stall.dropped_for(policy);
  CHECK(dropped >= 3 * kLimit);
  CHECK(stall.numbers().size() + dropped == stall.published);
  CHECK(stall.backlog()["dropped"] == dropped);
  CHECK(stall.recovered.first()["session"] == stall.subscriber.session_id());
}

TEST_CASE("a blocked handler spills and loses nothing, while its neighbour goes on") {
  on_every_transport(
      [](RouterRig& rig) {
        Collector<int> neighbour_saw;
        Client neighbour = rig.connect();
        neighbour.subscribe("feed.", first_argument_into(neighbour_saw), {.match = Match::prefix});
        StalledSubscriber stall(rig);
        stall.publish_until_backlog("spilled_bytes", std::uint64_t{1} << 20);
        catch_up(neighbour);
        CHECK(counts_up_to(neighbour_saw.items(), stall.published));
        CHECK(stall.received.size() == 0);

        stall.resume();
        CHECK(counts_up_to(stall.numbers(), stall.published));
        CHECK(stall.backlog()["dropped"] == 0);
        CHECK(stall.backlog()["spilled_bytes"] == 0);
      },
      "[overflow]\nmemory = \"256KiB\"");
}

TEST_CASE("notify tells the admin and the host, and loses nothing") {
  on_every_transport([](RouterRig& rig) {
    StalledSubscriber stall(rig, SlowClientPolicy{Policy::notify, kLimit});
    const std::uint64_t id = stall.subscriber.session_id();
    // One answer must show both, as a socket's buffers may grow and take the whole backlog.
    Value slowest;
    stall.publish_until([&] {
      slowest = stall.admin.call("spillway.session.slowest").value().at(0);
      return slowest["queued_events"] >= 3 * kLimit;
    });
    CHECK(slowest["session"] == id);
    CHECK(stall.slow.first()["session"] == id);
    CHECK(stall.slow.first()["cause"] == "transport");
    stall.resume();
    CHECK(counts_up_to(stall.numbers(), stall.published));
    CHECK(stall.recovered.first() == Value{{"session", id}, {"dropped", 0}});

    const auto told = rig.slow_client_events().wait_for(2);
    CHECK(told[0].kind == SlowClientEvent::Kind::slow);
    CHECK(told[0].realm == "realm1");
    CHECK(told[0].session == id);
    CHECK(told[0].details == stall.slow.first());
    CHECK(told[1].kind == SlowClientEvent::Kind::recovered);
  });
}

TEST_CASE("drop_oldest keeps the newest events, and reports the gap in its place") {
  on_every_transport([](RouterRig& rig) {
    StalledSubscriber stall(rig, SlowClientPolicy{Policy::drop_oldest, kLimit});
    overflow_and_resume(stall, "drop_oldest");
    CHECK(stall.numbers().back() == stall.published - 1);
    CHECK(stall.gaps_are_in_place());
  });
}

TEST_CASE("drop_newest reports its gap even though no event follows") {
  on_every_transport([](RouterRig& rig) {
    StalledSubscriber stall(rig, SlowClientPolicy{Policy::drop_newest, kLimit});
    overflow_and_resume(stall, "drop_newest");
    CHECK(stall.gaps_are_in_place());
    if (rig.route().transport == TransportKind::inprocess) {
      // A socket's buffers may grow at any time, and make room for the last event.
      CHECK(stall.received.items().back().gap.has_value());
    }
  });
}

TEST_CASE("conflate keeps the latest event of every topic") {
  on_every_transport([](RouterRig& rig) {
    StalledSubscriber stall(rig, SlowClientPolicy{Policy::conflate, kLimit});
    overflow_and_resume(stall, "conflate");
    const std::vector<int> numbers = stall.numbers();
    CHECK(std::ranges::is_sorted(numbers));
    CHECK(numbers.at(numbers.size() - kTopics) == stall.published - kTopics);
  });
}

TEST_CASE("disconnect evicts the session, and everyone learns what it cost") {
  on_every_transport([](RouterRig& rig) {
    StalledSubscriber stall(rig, SlowClientPolicy{Policy::disconnect, kLimit});
    stall.publish_until([&] { return stall.evicted.size() > 0; });
    stall.latch.open();
    const SessionEnd end = stall.ends.first();
    CHECK(end.reason == "spillway.close.slow_client");
    CHECK(end.dropped > kLimit);
    CHECK(stall.evicted.first()["dropped"] == end.dropped);
    CHECK(stall.evicted.first()["session"] == stall.subscriber.session_id());
    CHECK(counts_up_to(stall.numbers(), static_cast<int>(stall.received.size())));
    rig.slow_client_events().wait_until([](const auto& told) {
      return !told.empty() && told.back().kind == SlowClientEvent::Kind::evicted;
    });
  });
}

TEST_CASE("a session that is killed with a backlog can account for every event") {
  on_every_transport([](RouterRig& rig) {
    StalledSubscriber stall(rig);
    stall.publish_until_backlog("queued_events", kLimit);
    stall.admin.call("wamp.session.kill", stall.subscriber.session_id());
    stall.latch.open();
    const SessionEnd end = stall.ends.first();
    CHECK(end.reason == "wamp.close.killed");
    CHECK(stall.received.size() + end.dropped == stall.published);
  });
}

TEST_CASE("a session that leaves with a backlog can account for every event") {
  on_every_transport([](RouterRig& rig) {
    Collector<std::uint64_t> left;
    StalledSubscriber stall(rig);
    stall.admin.subscribe("wamp.session.on_leave", first_argument_into(left));
    stall.publish_until_backlog("queued_events", kLimit);
    auto leaving = std::async(std::launch::async, [&] { stall.subscriber.leave(); });
    left.first();
    stall.latch.open();
    leaving.get();
    CHECK(stall.received.size() == 1);
    CHECK(stall.ends.first().dropped == stall.published - 1);
  });
}

TEST_CASE("shutdown waits for a backlog to drain") {
  on_every_transport(
      [](RouterRig& rig) {
        Collector<SessionEnd> idle_ends;
        const Client idle = rig.connect({.on_end = idle_ends.sink()});
        StalledSubscriber stall(rig);
        stall.publish_until_backlog("queued_events", kLimit);
        auto shutdown = std::async(std::launch::async, [&] { return rig.router().shutdown(); });
        idle_ends.first();
        stall.latch.open();
        const ShutdownReport report = shutdown.get();
        CHECK(report.undelivered_events == 0);
        CHECK(report.sessions_cut_short == 0);
        CHECK(stall.ends.first().reason == "wamp.close.system_shutdown");
        CHECK(counts_up_to(stall.numbers(), stall.published));
      },
      "shutdown_timeout = \"30s\"");
}

TEST_CASE("shutdown gives up on a backlog in time, and reports what it held") {
  for (const bool spread : {false, true}) {
    const auto scenario = [](RouterRig& rig) {
      StalledSubscriber stall(rig);
      // More than the client's buffers can still take, if its reading thread is late.
      stall.publish_until_backlog("queued_bytes", std::uint64_t{8} << 20);
      const ShutdownReport report = rig.router().shutdown();
      stall.latch.open();
      CHECK(report.sessions_cut_short == 1);
      CHECK(report.undelivered_events == stall.ends.first().dropped);
      CHECK(stall.received.size() + report.undelivered_events == stall.published);
      CHECK(rig.router().shutdown().undelivered_events == report.undelivered_events);
    };
    run_on({.spread = spread}, scenario, "shutdown_timeout = \"50ms\"");
  }
}

}  // namespace
}  // namespace spillway::test
