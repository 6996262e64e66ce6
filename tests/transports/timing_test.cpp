#include <doctest/doctest.h>

#include <memory>
#include <string>
#include <thread>

#include "support/manual_clock.hpp"
#include "transports/io/event_loop.hpp"
#include "transports/keep_alive.hpp"

namespace spillway::transports {
namespace {

using namespace std::chrono_literals;

struct KeepAliveFixture : KeepAlive::Observer {
  explicit KeepAliveFixture(Duration interval = 30s)
      : keep_alive(clock.timers, {interval, 10s}, *this) {
    keep_alive.start();
  }
  bool has_queued_data() const override { return behind; }
  void send_ping() override { ++pings; }
  void on_dead() override { ++timeouts; }

  test::ManualClock clock;
  KeepAlive keep_alive;
  bool behind = false;
  int pings = 0;
  int timeouts = 0;
};

TEST_CASE_FIXTURE(KeepAliveFixture, "a silent peer is pinged once, and then taken for dead once") {
  clock.advance(30s - 1ms);
  CHECK(pings == 0);
  clock.advance(1ms);
  CHECK(pings == 1);
  clock.advance(10s - 1ms);
  CHECK(timeouts == 0);
  clock.advance(1ms);
  CHECK(timeouts == 1);
  clock.advance(1h);
  CHECK(pings == 1);
  CHECK(timeouts == 1);
}

TEST_CASE_FIXTURE(KeepAliveFixture, "silence counts from the last byte, which moves no timer") {
  const Instant deadline = clock.timers.next_deadline();
  clock.advance(20s);
  keep_alive.on_activity();
  CHECK(clock.timers.next_deadline() == deadline);
  clock.advance(30s - 1ms);
  CHECK(pings == 0);
  clock.advance(1ms);
  CHECK(pings == 1);
}

TEST_CASE_FIXTURE(KeepAliveFixture, "any byte after a ping counts as life") {
  clock.advance(39s);
  keep_alive.on_activity();
  clock.advance(30s);
  CHECK(pings == 2);
  CHECK(timeouts == 0);
}

TEST_CASE_FIXTURE(KeepAliveFixture, "a peer that is behind is not pinged until it has caught up") {
  behind = true;
  clock.advance(1h);
  CHECK(pings == 0);
  behind = false;
  clock.advance(30s);
  CHECK(pings == 1);
  CHECK(timeouts == 0);
}

TEST_CASE_FIXTURE(KeepAliveFixture, "a backlog that starts after the ping cancels the timeout") {
  clock.advance(35s);
  behind = true;
  clock.advance(1h);
  CHECK(pings == 1);
  CHECK(timeouts == 0);
}

TEST_CASE_FIXTURE(KeepAliveFixture, "a pause cancels the timeout, and no timer runs during it") {
  clock.advance(35s);
  keep_alive.stop();
  keep_alive.on_activity();
  CHECK(clock.timers.next_deadline() == Instant::max());
  clock.advance(1h);
  keep_alive.start();
  clock.advance(39s);
  CHECK(pings == 2);
  CHECK(timeouts == 0);
}

TEST_CASE("an interval of zero turns pings off") {
  KeepAliveFixture peer(0s);
  peer.keep_alive.on_activity();
  peer.clock.advance(1h);
  CHECK(peer.pings == 0);
  CHECK(peer.timeouts == 0);
}

TEST_CASE("an event loop runs timers by deadline, also those that a timer starts") {
  EventLoop loop;
  std::string order;
  Timer never(loop.timers(), [&] { loop.stop(); });
  Timer last(loop.timers(), [&] {
    order += "last";
    loop.stop();
  });
  Timer cancelled(loop.timers(), [&] { order += "cancelled "; });
  Timer first(loop.timers(), [&] {
    order += "first ";
    last.start(1ms);
  });
  never.start(30s);
  first.start(3ms);
  cancelled.start(1ms);
  cancelled.cancel();
  loop.run();
  CHECK(order == "first last");
  CHECK(never.running());
}

TEST_CASE("an idle event loop waits for tasks from other threads") {
  EventLoop loop;
  std::thread::id ran_on;
  std::jthread thread([&] { loop.run(); });
  const std::thread::id expected = thread.get_id();
  loop.post([&] {
    ran_on = std::this_thread::get_id();
    loop.stop();
  });
  thread.join();
  CHECK(ran_on == expected);
}

TEST_CASE("a task that has not run is destroyed with its loop, and may use timers then") {
  bool ran = false;
  bool destroyed = false;
  {
    EventLoop loop;
    std::shared_ptr<void> guard(nullptr, [&destroyed, &timers = loop.timers()](void* /*none*/) {
      Timer(timers, [] {}).start(1ms);
      destroyed = true;
    });
    loop.post([&ran, guard = std::move(guard)] { ran = true; });
    loop.stop();
    loop.run();
    CHECK_FALSE(destroyed);
  }
  CHECK(destroyed);
  CHECK_FALSE(ran);
}

}  // namespace
}  // namespace spillway::transports
