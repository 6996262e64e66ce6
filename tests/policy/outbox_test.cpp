#include <deque>

#include "support/outbox_rig.hpp"

namespace spillway::test {
namespace {

using namespace std::chrono_literals;
using Notices = std::vector<std::string>;

struct OneOutbox {
  explicit OneOutbox(std::uint64_t memory = 1 << 20) : budget(memory) {}

  // From here on the sink is full, and the client listens for gaps.
  void stall_under(const SlowClientPolicy& policy) {
    rig.outbox.set_policy(policy);
    rig.room = 1;
    rig.push(OutboxRig::gap_switch(true));
  }
  void push_events(std::uint64_t count, std::uint64_t subscription = 1) {
    while (count-- > 0) rig.push(OutboxRig::event(subscription, ++serial));
  }
  void wait(Duration time) {
    for (; time > 0ms; time -= 1ms) {
      clock.advance(1ms);
      rig.flush_all();
    }
  }
  std::string drain() {
    rig.allow(100'000);
    return rig.transcript();
  }

  ManualClock clock;
  policy::MemoryBudget budget;
  policy::OutboxContext context{clock.timers, budget, nullptr};
  OutboxRig rig{context};
  std::uint64_t serial = 0;
};

TEST_CASE_FIXTURE(OneOutbox, "a turn's frames go out in one write, before any policy acts") {
  rig.outbox.set_policy({Policy::disconnect, 2});
  rig.room = 100;
  while (serial < 5) rig.outbox.push(OutboxRig::event(1, ++serial));
  rig.flush_all();
  CHECK(rig.transcript() == "e1 e2 e3 e4 e5");
  CHECK(rig.writes == 1);
  CHECK(rig.notices.empty());
  CHECK(budget.used() == 0);
}

TEST_CASE_FIXTURE(OneOutbox, "notify keeps everything, and reports once each way") {
  stall_under({Policy::notify, 2});
  push_events(5);
  CHECK(drain() == "e1 e2 e3 e4 e5");
  CHECK(rig.notices == Notices{"slow max_events", "recovered 0"});
}

TEST_CASE_FIXTURE(OneOutbox, "notify without a limit reports after five seconds") {
  push_events(1);
  wait(5000ms);
  CHECK(rig.notices.empty());
  wait(2ms);
  CHECK(rig.notices == Notices{"slow max_age"});
}

TEST_CASE_FIXTURE(OneOutbox, "drop_oldest keeps the newest, behind one notice") {
  stall_under({Policy::drop_oldest, 2});
  push_events(5);
  CHECK(drain() == "gap3 e4 e5");
  CHECK(rig.received[1][4][0] ==
        Value{{"subscription", 1}, {"topic", "topic1"}, {"dropped", 3}, {"reason", "drop_oldest"}});
  CHECK(rig.notices == Notices{"slow max_events", "recovered 3"});
}

TEST_CASE_FIXTURE(OneOutbox, "drop_newest reports the gap although no event follows") {
  stall_under({Policy::drop_newest, 2});
  push_events(5);
  CHECK(drain() == "e1 e2 gap3");
}

TEST_CASE_FIXTURE(OneOutbox, "an event whose notice has gone out is no longer dropped") {
  stall_under({Policy::drop_oldest, 1});
  push_events(2);
  rig.allow(1);
  push_events(2);
  CHECK(drain() == "gap1 e2 gap1 e4");
}

TEST_CASE_FIXTURE(OneOutbox, "conflate keeps each topic's latest event while they all fit") {
  stall_under({Policy::conflate, 3});
  for (const char* topic : {"a", "b", "b", "c", "b"})
    rig.push(OutboxRig::event(1, ++serial, topic));
  SUBCASE("three topics fit") { CHECK(drain() == "e1 gap2 e4 e5"); }
  SUBCASE("a fourth costs the oldest") {
    rig.push(OutboxRig::event(1, ++serial, "d"));
    CHECK(drain() == "gap3 e4 e5 e6");
  }
}

TEST_CASE_FIXTURE(OneOutbox, "a limit on bytes acts like one on events") {
  stall_under({Policy::drop_oldest, std::nullopt, 2 * OutboxRig::event(1, 1)->size()});
  push_events(4);
  CHECK(drain() == "gap2 e3 e4");
  CHECK(rig.notices.front() == "slow max_bytes");
}

TEST_CASE_FIXTURE(OneOutbox, "a limit on age acts without a further event") {
  stall_under({Policy::drop_oldest, std::nullopt, std::nullopt, 30ms});
  push_events(1);
  wait(20ms);
  push_events(1);
  wait(15ms);
  CHECK(rig.outbox.report().oldest == 15ms);
  CHECK(drain() == "gap1 e2");
}

TEST_CASE_FIXTURE(OneOutbox, "disconnect counts the backlog, and all after it, as dropped") {
  stall_under({Policy::disconnect, 2});
  push_events(4);
  CHECK(rig.notices == Notices{"slow max_events", "evicted max_events"});
  CHECK(rig.outbox.report().dropped == 4);
  CHECK(drain().empty());
  CHECK(budget.used() == 0);
}

TEST_CASE_FIXTURE(OneOutbox, "replies and meta events are never dropped") {
  stall_under({Policy::drop_oldest, 2});
  rig.push(OutboxRig::reply(++serial));
  rig.push(OutboxRig::event(2, ++serial, "", 0, FrameKind::meta_event));
  push_events(3);
  SUBCASE("while they fit") { CHECK(drain() == "r1 e2 gap2 e5"); }
  SUBCASE("and past the limit they cost the session") {
    rig.push(OutboxRig::reply(++serial));
    CHECK(rig.notices.back() == "evicted max_events");
  }
}

TEST_CASE_FIXTURE(OneOutbox, "a late subscriber to gaps gets its totals") {
  rig.room = 100;
  for (int round = 0; round < 2; ++round) {
    rig.push(OutboxRig::event(1, ++serial, "", 0, FrameKind::too_large));
    push_events(1);
  }
  rig.push(OutboxRig::gap_switch(true));
  CHECK(rig.transcript() == "e2 e4 gap2");
  CHECK(rig.received.back()[4][0]["reason"] == "too_large");
}

TEST_CASE_FIXTURE(OneOutbox, "frames pushed without a sink go to the next one, in order") {
  rig.room = 2;
  push_events(3);
  rig.outbox.detach();
  rig.allow(100);  // a late signal from the old sink
  rig.push(OutboxRig::reply(1));
  push_events(2);
  CHECK(rig.outbox.report().queued_events == 3);
  CHECK(budget.used() > 0);

  OutboxRig next(context);
  next.room = 100;
  rig.outbox.attach(next);
  rig.flush_all();
  push_events(1);
  CHECK(rig.transcript() == "e1 e2");
  CHECK(next.transcript() == "e3 r1 e4 e5 e6");
  CHECK(budget.used() == 0);
}

TEST_CASE_FIXTURE(OneOutbox, "an outbox without a sink drops by its policy, and tells the next") {
  stall_under({Policy::drop_oldest, 2});
  rig.room = 100;
  rig.outbox.detach();
  push_events(5);
  rig.outbox.attach(rig);
  rig.flush_all();
  CHECK(rig.transcript() == "gap3 e4 e5");
  CHECK(rig.notices == Notices{"slow max_events", "recovered 3"});
}

TEST_CASE("an outbox without a sink is evicted by the memory budget") {
  OneOutbox tight(2000);
  tight.rig.room = 1000;
  tight.rig.outbox.detach();
  tight.push_events(100);
  CHECK(tight.rig.notices == Notices{"slow memory", "evicted memory"});
  CHECK(tight.budget.used() == 0);
}

struct IdleProducer : policy::Producer {
  void on_low_watermark() override {}
};

TEST_CASE_FIXTURE(OneOutbox, "a producer is called once, when the events before it have left") {
  const auto producer = std::make_shared<IdleProducer>();
  push_events(3);
  rig.outbox.await_low_watermark(producer);
  push_events(5, 2);
  rig.allow(2);
  CHECK(rig.notices.empty());
  rig.allow(1);
  CHECK(rig.notices == Notices{"low watermark"});
  drain();
  CHECK(rig.notices.size() == 1);

  rig.outbox.push(OutboxRig::event(1, ++serial));
  rig.outbox.await_low_watermark(producer);
  CHECK(rig.notices.size() == 2);
}

TEST_CASE_FIXTURE(OneOutbox, "a producer is called even if the events before it were dropped") {
  const auto producer = std::make_shared<IdleProducer>();
  push_events(5);
  rig.outbox.await_low_watermark(producer);
  rig.outbox.set_policy({Policy::drop_oldest, 1});
  rig.flush_all();
  CHECK(drain() == "e5");
  CHECK(rig.notices == Notices{"slow max_events", "low watermark", "recovered 4"});
}

TEST_CASE_FIXTURE(OneOutbox, "a stalled outbox does not collect producers that have ended") {
  push_events(1);
  for (int count = 0; count < 3; ++count) {
    rig.outbox.await_low_watermark(std::make_shared<IdleProducer>());
  }
  const auto producer = std::make_shared<IdleProducer>();
  rig.outbox.await_low_watermark(producer);
  drain();
  CHECK(rig.notices == Notices{"low watermark"});
}

TEST_CASE_FIXTURE(OneOutbox, "the cause is the transport only if that blocked most of the time") {
  CHECK(rig.outbox.report().cause == policy::BacklogCause::none);
  push_events(1);
  wait(2000ms);
  CHECK(rig.outbox.report().cause == policy::BacklogCause::transport);
  rig.outbox.on_writable();
  clock.advance(400ms);
  CHECK(rig.outbox.report().cause == policy::BacklogCause::transport);
  clock.advance(200ms);
  CHECK(rig.outbox.report().cause == policy::BacklogCause::burst);
}

TEST_CASE("under a dropping policy, memory pressure is a crossed limit") {
  OneOutbox tight(2000);
  tight.stall_under({Policy::drop_oldest, 1000});
  tight.push_events(100);
  CHECK(tight.budget.used() <= 2000);
  CHECK(tight.rig.notices == Notices{"slow memory"});
}

TEST_CASE("with spilling off, the long backlog is evicted and a brief one spared") {
  OneOutbox tight(20'000);
  OutboxRig brief(tight.context);
  while (tight.budget.used() < 19'700) tight.push_events(1);
  while (tight.budget.used() <= 20'000) brief.push(OutboxRig::event(1, 1));
  tight.wait(100ms);
  CHECK(tight.rig.notices.back() == "evicted memory");
  CHECK(brief.notices.empty());
}

TEST_CASE_FIXTURE(OneOutbox, "the budget counts a shared frame once") {
  OutboxRig other(context);
  const FrameRef frame = OutboxRig::event(1, 1, "", 10'000);
  rig.push(frame);
  other.push(frame);
  CHECK(budget.used() > 10'000);
  CHECK(budget.used() < 11'000);
}

TEST_CASE_FIXTURE(OneOutbox, "the budget counts a base once, until its last frame has left") {
  OutboxRig other(context);
  const FrameRef base = OutboxRig::event(1, 1, "", 500'000);
  rig.push(base);
  for (std::uint64_t id = 2; id <= 100; ++id) {
    (id % 2 == 0 ? rig : other).push(OutboxRig::sharing(base, id));
  }
  CHECK(budget.used() < 550'000);
  drain();
  CHECK(rig.received.size() == 51);
  other.allow(48);
  CHECK(budget.used() > 500'000);
  other.allow(1);
  CHECK(other.received.back()[1] == 99);
  CHECK(budget.used() == 0);
}

TEST_CASE_FIXTURE(OneOutbox, "one flush writes a bounded part of a turn's frames to a fast sink") {
  rig.room = 1000;
  const FrameRef base = OutboxRig::event(1, 1, "", 500'000);
  for (std::uint64_t id = 1; id <= 40; ++id) rig.outbox.push(OutboxRig::sharing(base, id));
  rig.flush_scheduled = false;
  rig.outbox.flush();
  CHECK(rig.received.size() == 17);
  rig.flush_all();
  REQUIRE(rig.received.size() == 40);
  for (std::uint64_t id = 1; id <= 40; ++id) CHECK(rig.received[id - 1][1] == id);
}

TEST_CASE_FIXTURE(OneOutbox,
                  "the largest backlog pays for a full memory budget, whoever finds it full") {
  // These make the average so small that it exempts nobody else.
  std::deque<OutboxRig> tiny;
  while (tiny.size() < 50) tiny.emplace_back(context).push(OutboxRig::event(3, 1));
  OutboxRig large(context);
  large.push(OutboxRig::event(2, 1, "", 950'000));
  SUBCASE("a smaller one that would be evicted") {}
  SUBCASE("a smaller one that would drop events") {
    rig.outbox.set_policy({Policy::drop_oldest, 1000});
  }
  SUBCASE("a smaller one that is parked") { rig.outbox.detach(); }
  while (serial < 12) rig.push(OutboxRig::event(1, ++serial, "", 10'000));
  REQUIRE(budget.is_exceeded());

  wait(100ms);
  large.flush_all();
  CHECK(large.notices.back() == "evicted memory");
  wait(100ms);
  CHECK_FALSE(rig.congested);
  rig.outbox.attach(rig);
  drain();
  CHECK(rig.received.size() == 12);
}

TEST_CASE_FIXTURE(OneOutbox,
                  "a dropping backlog waits for a larger one only within an eighth of the budget") {
  OutboxRig large(context);
  large.push(OutboxRig::event(2, 1, "", 800'000));
  rig.outbox.set_policy({Policy::drop_oldest, 1000});
  while (serial < 100) rig.push(OutboxRig::event(1, ++serial, "", 10'000));
  CHECK(budget.is_exceeded());
  CHECK(budget.used() <= budget.limit() / 8 * 9);
}

TEST_CASE_FIXTURE(OneOutbox, "a large event for many clients is written over several turns") {
  const FrameRef event = OutboxRig::event(1, 1, "", 1 << 20);
  std::deque<OutboxRig> clients;
  const auto end_turn = [&] {
    for (OutboxRig& client : clients) {
      if (std::exchange(client.flush_scheduled, false)) client.outbox.flush_or_defer();
    }
    return std::ranges::count_if(clients,
                                 [](const OutboxRig& client) { return client.writes > 0; });
  };
  while (clients.size() < 36) {
    OutboxRig& client = clients.emplace_back(context);
    client.room = 10;
    client.outbox.set_policy({Policy::disconnect, 10, 1000});
    client.outbox.push(event);
  }
  CHECK(end_turn() == 16);
  OutboxRig& last = clients.back();
  CHECK(last.outbox.report().queued_events == 1);
  CHECK_FALSE(last.outbox.empty());

  SUBCASE("in order, and under no policy") {
    clock.advance(1us);
    CHECK(end_turn() == 32);
    clock.advance(1us);
    CHECK(end_turn() == 36);
    CHECK(last.transcript() == "e1");
    CHECK(last.notices.empty());
  }
  SUBCASE("but at once to a client that gets more") {
    last.outbox.push(OutboxRig::event(1, 2, "", 1 << 20));
    CHECK(end_turn() == 17);
    CHECK(last.transcript() == "e1 e2");
  }
  SUBCASE("unless that is the same publication again") {
    last.outbox.push(OutboxRig::sharing(event, 2));
    CHECK(end_turn() == 16);
    last.outbox.flush();
    CHECK(last.transcript() == "e1 e1");
  }
  SUBCASE("while small events do not wait") {
    rig.room = 1;
    rig.outbox.push(OutboxRig::event(1, 2));
    rig.outbox.flush_or_defer();
    CHECK(rig.transcript() == "e2");
  }
  SUBCASE("and is counted if its session ends first") {
    last.outbox.close();
    CHECK(last.outbox.report().dropped == 1);
    clock.advance(1ms);
    CHECK_FALSE(last.flush_scheduled);
  }
}

TEST_CASE_FIXTURE(OneOutbox, "the counts add up after a close, with loss or without") {
  rig.room = 1;
  push_events(3);
  rig.outbox.push(OutboxRig::event(1, ++serial));
  std::uint64_t lost = 0;
  SUBCASE("with") {
    rig.outbox.close();
    lost = 5;
  }
  SUBCASE("without") { rig.outbox.close_without_loss(); }
  push_events(2);

  const policy::BacklogReport report = rig.outbox.report();
  CHECK(report.sent == 1);
  CHECK(report.queued_events == 0);
  CHECK(report.dropped == lost);
  CHECK(report.enqueued == 1 + lost);
}

TEST_CASE_FIXTURE(OneOutbox,
                  "a shared frame lasts until its last outbox is done, however the others end") {
  for (const std::string_view ending : {"flushed", "closed", "destroyed"}) {
    auto first = std::make_unique<OutboxRig>(context);
    OutboxRig second(context);
    OutboxRig third(context);
    first->room = second.room = third.room = 1;
    {
      const FrameRef frame = OutboxRig::event(1, 1);
      for (OutboxRig* recipient : {first.get(), &second, &third}) recipient->outbox.push(frame);
    }
    if (ending == "flushed") first->flush_all();
    if (ending == "closed") first->outbox.close();
    if (ending == "destroyed") first.reset();
    for (OutboxRig* recipient : {&second, &third}) {
      // This would reuse the memory of a frame that was freed too early.
      const FrameRef other = OutboxRig::event(1, 2);
      recipient->flush_all();
      CHECK(recipient->transcript() == "e1");
    }
  }
}

}  // namespace
}  // namespace spillway::test
