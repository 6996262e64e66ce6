#include "policy/confirmation_tracker.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <list>
#include <vector>

#include "policy/input_meter.hpp"
#include "support/manual_clock.hpp"

namespace spillway::test {
namespace {

using namespace std::chrono_literals;
using policy::CheckpointPacer;
using policy::ConfirmationTracker;

struct TrackedClient : ConfirmationTracker::Owner {
  TrackedClient(Timers& timers, CheckpointPacer& pacer) : tracker(timers, pacer, *this) {}

  void send_checkpoint(std::uint64_t number) override { checkpoints.push_back(number); }
  bool was_paused_since(Instant since) const override { return paused_until > since; }
  void on_stalled(bool stalled) override { verdicts.push_back(stalled); }

  ConfirmationTracker tracker;
  std::vector<std::uint64_t> checkpoints;
  std::vector<bool> verdicts;
  Instant paused_until = Instant::min();
};

struct Tracking {
  void write_for(Duration time) {
    for (; time > 0s; time -= 100ms) {
      tracker.on_events_written(1);
      clock.advance(100ms);
    }
  }
  void answer() { tracker.on_answer(client.checkpoints.back()); }

  ManualClock clock;
  CheckpointPacer pacer;
  TrackedClient client{clock.timers, pacer};
  ConfirmationTracker& tracker = client.tracker;
};

TEST_CASE_FIXTURE(Tracking, "an answer confirms the events before its checkpoint, and no others") {
  write_for(2500ms);
  REQUIRE(client.checkpoints.size() == 1);
  CHECK(tracker.report().events == 25);
  CHECK(tracker.report().age == 2500ms);
  tracker.on_answer(client.checkpoints[0] + 1);
  CHECK(tracker.report().events == 25);
  answer();
  CHECK(tracker.report().events == 5);
  CHECK(tracker.report().age == 500ms);

  clock.advance(1500ms);
  answer();
  CHECK(tracker.is_all_confirmed());
  clock.advance(1h);
  CHECK(client.checkpoints.size() == 2);
  CHECK(client.verdicts.empty());
}

TEST_CASE_FIXTURE(Tracking, "a client that does not answer is stalled, and gets one checkpoint") {
  write_for(6900ms);
  CHECK_FALSE(tracker.is_stalled());
  write_for(1min);
  CHECK(client.verdicts == std::vector{true});
  CHECK(client.checkpoints.size() == 1);
  CHECK(tracker.report().events == 669);
}

TEST_CASE_FIXTURE(Tracking, "a client that answers late stays stalled until it answers in time") {
  for (int round = 0; round < 3; ++round) {
    write_for(10s);
    answer();
  }
  CHECK(client.verdicts == std::vector{true});
  write_for(1s);
  answer();
  CHECK(client.verdicts == std::vector{true, false});
}

TEST_CASE_FIXTURE(Tracking, "a client is not blamed while the router does not read its answer") {
  client.paused_until = clock.now() + 1min;
  write_for(1min);
  CHECK(client.verdicts.empty());
  write_for(10s);
  CHECK(tracker.is_stalled());
}

TEST_CASE_FIXTURE(Tracking, "a client that answers only a later PING is asked once more") {
  write_for(2s);
  tracker.on_answer(std::nullopt);
  tracker.on_answer(std::nullopt);
  REQUIRE(client.checkpoints.size() == 2);
  answer();
  CHECK(tracker.is_all_confirmed());
}

TEST_CASE_FIXTURE(Tracking, "a resumable session's own checkpoints are used, and none is added") {
  for (const std::uint64_t number : {10U, 20U, 30U}) {
    write_for(1s);
    tracker.on_checkpoint_written(number);
  }
  tracker.on_answer(20);
  CHECK(tracker.report().events == 20);
  CHECK(tracker.report().age == 2s);
  tracker.on_answer(30);
  CHECK(tracker.is_all_confirmed());
  CHECK(client.checkpoints.empty());
}

TEST_CASE_FIXTURE(Tracking, "a thread's checkpoints are paced, and a wait for one is no stall") {
  std::list<TrackedClient> many;
  for (int count = 0; count < 5000; ++count) {
    many.emplace_back(clock.timers, pacer).tracker.on_events_written(1);
  }
  clock.advance(ConfirmationTracker::kCheckDelay - 1ms);
  std::size_t confirmed = 0;
  for (int second = 0; second < 13; ++second) {
    clock.advance(1s);
    std::size_t sent = 0;
    for (TrackedClient& one : many) {
      for (const auto number : std::exchange(one.checkpoints, {})) {
        one.tracker.on_answer(number);
        ++sent;
      }
    }
    CHECK(sent <= CheckpointPacer::kPerSecond);
    confirmed += sent;
  }
  CHECK(confirmed == many.size());
  CHECK(std::ranges::all_of(many, [](const TrackedClient& one) { return one.verdicts.empty(); }));
}

TEST_CASE_FIXTURE(Tracking, "no client waits for its checkpoint for long, however many there are") {
  for (int count = 0; count < 100'000; ++count) pacer.reserve(clock.now());
  CHECK(pacer.reserve(clock.now()) <= clock.now() + CheckpointPacer::kMaxWait);
}

TEST_CASE("the rate of a session's input is that of its last seconds") {
  ManualClock clock;
  policy::InputMeter meter(clock.now());
  clock.advance(24h);
  for (int count = 0; count < 5000; ++count) {
    clock.advance(1ms);
    meter.count(10, clock.timers);
  }
  const policy::Received flood = meter.report(clock.now());
  CHECK(flood.messages == 5000);
  CHECK(flood.bytes == 50'000);
  CHECK(flood.per_second == 1000);
  for (int count = 0; count < 2; ++count) {
    clock.advance(2s);
    meter.report(clock.now());
  }
  CHECK(meter.report(clock.now()).per_second == 0);
}

}  // namespace
}  // namespace spillway::test
