#include "policy/fair_scheduler.hpp"

#include <doctest/doctest.h>

#include <list>
#include <vector>

#include "support/manual_clock.hpp"

namespace spillway::policy {
namespace {

using namespace std::chrono_literals;

struct SchedulerRig {
  struct Sender final : FairScheduler::Client {
    Sender(SchedulerRig& owner, int count, Duration each) : rig(owner), left(count), cost(each) {}

    void run_slice() override {
      for (bool is_over = false; left > 0 && !is_over; --left) {
        rig.clock.advance(cost);
        is_over = rig.scheduler.is_slice_over(is_cheap);
      }
      if (left > 0) rig.scheduler.enqueue(*this);
    }

    SchedulerRig& rig;
    int left;
    Duration cost;
    bool is_cheap = false;
  };

  Sender& arrive(int count, Duration cost, bool is_cheap = false) {
    Sender& sender = senders.emplace_back(*this, count, cost);
    sender.is_cheap = is_cheap;
    scheduler.begin_first_slice();
    sender.run_slice();
    return sender;
  }

  Duration end_turn() {
    const Instant began = clock.timers.now();
    scheduler.end_turn();
    return clock.timers.now() - began;
  }

  test::ManualClock clock;
  FairScheduler scheduler{clock.timers};
  std::list<Sender> senders;
};

TEST_CASE_FIXTURE(SchedulerRig, "a crowd of new clients is read a few at a time, in order") {
  constexpr std::size_t kAtOnce = FairScheduler::kNewClientsPerTurn;
  std::vector<Sender*> waiting;
  while (senders.size() < 3 * kAtOnce) {
    Sender& sender = senders.emplace_back(*this, 1, 10us);
    if (!scheduler.admit_new(sender)) waiting.push_back(&sender);
  }
  REQUIRE(waiting.size() == 2 * kAtOnce);
  CHECK(arrive(1, 10us).left == 0);

  end_turn();
  CHECK(waiting[kAtOnce - 1]->left == 0);
  CHECK(waiting[kAtOnce]->left == 1);
  CHECK_FALSE(scheduler.admit_new(senders.emplace_back(*this, 1, 10us)));
  end_turn();
  end_turn();
  CHECK(senders.back().left == 0);
  CHECK_FALSE(scheduler.has_queued());
  CHECK(scheduler.admit_new(senders.emplace_back(*this, 1, 10us)));
}

TEST_CASE_FIXTURE(SchedulerRig,
                  "a busy client gets one first slice, and then a share of each turn") {
  const Sender& busy = arrive(1000, 100us);
  CHECK(busy.left == 990);
  CHECK(end_turn() == FairScheduler::kQueueTimePerTurn);
  CHECK(busy.left == 910);
  while (scheduler.has_queued()) end_turn();
  CHECK(busy.left == 0);
}

TEST_CASE_FIXTURE(SchedulerRig, "many busy clients share a turn equally, and make it no longer") {
  const Instant began = clock.timers.now();
  for (int i = 0; i < 400; ++i) arrive(1000, 10us);
  CHECK(clock.timers.now() - began == 5ms + 395 * FairScheduler::kShortestSlice);
  // Even now, a client with a few requests does not join the queue.
  CHECK(arrive(5, 10us).left == 0);
  senders.pop_back();

  for (Sender& sender : senders) sender.left = 1000;
  for (int turn = 0; turn < 10; ++turn) CHECK(end_turn() == FairScheduler::kQueueTimePerTurn);
  for (const Sender& sender : senders) CHECK(sender.left == 980);
  CHECK(arrive(100, 10us).left == 0);
}

TEST_CASE_FIXTURE(SchedulerRig, "cheap messages are timed now and then, or after costly work") {
  CHECK(arrive(1000, 1ms, /*is_cheap=*/true).left == 1000 - 64);
  scheduler.begin_first_slice();
  clock.advance(1s);
  CHECK_FALSE(scheduler.is_slice_over(true));
  scheduler.note_costly_work();
  CHECK(scheduler.is_slice_over(true));
}

TEST_CASE_FIXTURE(SchedulerRig, "a client that is destroyed leaves the queue") {
  arrive(1000, 1ms);
  CHECK(scheduler.has_queued());
  senders.clear();
  CHECK_FALSE(scheduler.has_queued());
}

}  // namespace
}  // namespace spillway::policy
