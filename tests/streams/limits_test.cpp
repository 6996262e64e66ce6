// What keeps one session, or one idle realm, from costing the others.
#include "streams/rig.hpp"

namespace spillway::streams {
namespace {

using namespace std::chrono_literals;

struct Limited : StreamsRig {
  // How many messages `busy` has received when a request that is made now has been served.
  std::size_t served_first(const FakeClient& busy) const {
    std::size_t count = 0;
    store->after_pending([&] { count = busy.inbox.size(); });
    store->flush();
    return count;
  }
  // Publishes an event, and returns how many messages the first round of requests that it causes
  // gives the client.
  std::size_t first_round(const FakeClient& receiver) {
    std::size_t count = 0;
    std::function<void()> probe = [&] {
      count = receiver.inbox.size();
      if (count == 0) store->after_pending(probe);
    };
    store->after_pending(probe);
    publish("order.new", 1);
    return count;
  }
  void set(QueueLimits queue_limits) {
    settings.queue_limits = queue_limits;
    service.reconfigure(settings);
  }
  bool has_timer() const { return clock.timers.next_deadline() != Instant::max(); }
};

TEST_CASE_FIXTURE(Limited, "a realm has a timer only while something is left to expire") {
  publish("order.new", 1);
  pass(2s);
  CHECK_FALSE(has_timer());

  settings.streams[0].retention.max_age = 90s;
  service.reconfigure(settings);
  pass(87s);
  CHECK(call(publisher, "stream.read", R"(["orders"])")["events"].size() == 1);
  pass(2s);
  CHECK(call(publisher, "stream.read", R"(["orders"])")["events"].empty());
  CHECK_FALSE(has_timer());
}

TEST_CASE_FIXTURE(Limited, "retention follows a jump of the wall clock within a minute") {
  settings.streams[0].retention.max_age = 24h;
  service.reconfigure(settings);
  publish("order.new", 1);
  pass(2s);
  jumped = 25h;
  pass(1min);
  CHECK(call(publisher, "stream.read", R"(["orders"])")["events"].empty());
}

TEST_CASE_FIXTURE(Limited, "another request waits for only a part of a session's calls") {
  FakeClient& busy = client();
  call(busy, "queue.join", R"(["orders", "q"])");
  std::string procedure;
  Value args{"orders", "q"};
  std::size_t limit = RequestLimiter::kMaxReads;
  SUBCASE("stats") { procedure = "queue.stats"; }
  SUBCASE("follow") {
    procedure = "stream.follow";
    args = {"orders"};
  }
  SUBCASE("one that does not read") {
    procedure = "schedule.cancel";
    args = {1};
    limit = RequestLimiter::kMaxCalls;
  }
  for (std::size_t n = 0; n < limit + 20; ++n) send(busy, procedure, args);
  CHECK(busy.paused);
  CHECK(served_first(busy) <= limit);
  CHECK(busy.inbox.size() == limit + 20);
  CHECK_FALSE(busy.paused);
}

TEST_CASE_FIXTURE(Limited, "a publisher of many small events is paused until the store has them") {
  for (std::size_t n = 1; n < RequestLimiter::kMaxPublications; ++n) publisher.publish("few");
  CHECK_FALSE(publisher.paused);
  publisher.publish("few");
  CHECK(publisher.paused);
  store->flush();
  CHECK_FALSE(publisher.paused);
}

TEST_CASE_FIXTURE(Limited, "while all realms overload the disk, a publisher is paused early") {
  const Value event = Value::array({std::string(100'000, 'x')});
  publisher.publish("few", event);
  CHECK_FALSE(publisher.paused);
  directory.store_resources().backlog += store::sqlite::SharedResources::kMaxBacklog + 1;
  publisher.publish("few", event);
  CHECK(publisher.paused);
  store->flush();
  CHECK_FALSE(publisher.paused);
}

TEST_CASE_FIXTURE(Limited, "waiting reads that one event ends are served a few at a time") {
  FakeClient& reader = client();
  for (int n = 0; n < 20; ++n)
    send(reader, "stream.read", {"orders"}, {{"min_sequence", 1}, {"wait_ms", 1000}});
  store->flush();
  CHECK(first_round(reader) == RequestLimiter::kMaxReads);
  CHECK(reader.inbox.size() == 20);
}

TEST_CASE_FIXTURE(Limited, "a long answer is made in slices, and is whole") {
  constexpr std::size_t kCount = kSliceItems + 10;
  FakeClient& reader = client();
  Value list;
  SUBCASE("of schedules") {
    for (std::size_t n = 0; n < kCount; ++n)
      send(publisher, "schedule.publish", {"t"}, {{"delay_ms", 1000}});
    store->flush();
    send(reader, "schedule.list", {kMaxLimit});
    CHECK(served_first(reader) == 0);
    await_answer(reader);
    list = reader.next()[3][0];
  }
  SUBCASE("of events") {
    publish("order.new", kCount);
    send(reader, "stream.read", {"orders", 0, kMaxLimit});
    CHECK(served_first(reader) == 0);
    await_answer(reader);
    list = reader.next()[3][0]["events"];
    CHECK(list.back()["sequence"] == kCount);
  }
  CHECK(list.size() == kCount);
}

TEST_CASE_FIXTURE(Limited, "queues take turns to fetch, and all get their events") {
  set({.fetches = 2});
  FakeClient& worker = client();
  for (const char* queue : {"a", "b", "c", "d", "e"}) send(worker, "queue.join", {"orders", queue});
  store->flush();
  worker.inbox.clear();
  CHECK(first_round(worker) == 2);
  CHECK(worker.inbox.size() == 5);
}

TEST_CASE_FIXTURE(Limited, "past the realm's deliveries, a member gets only the default number") {
  set({.deliveries = 30});
  publish("order.new", 50);
  FakeClient& greedy = client();
  FakeClient& other = client();
  call(greedy, "queue.join", R"(["orders", "a", 1000])");
  CHECK(greedy.inbox.size() == 30);
  call(other, "queue.join", R"(["orders", "b", 1000])");
  CHECK(other.inbox.size() == kDefaultInFlight);
}

TEST_CASE_FIXTURE(Limited,
                  "past the realm's undelivered bytes, a queue holds little for a member") {
  for (int n = 0; n < 10; ++n) publisher.publish("order.new", {std::string(20'000, 'x')});
  std::size_t held = 10;
  SUBCASE("within them") {}
  SUBCASE("past them") {
    set({.undelivered_bytes = 0});
    held = 1;
  }
  FakeClient& worker = client();
  send(worker, "queue.join", {"orders", "q"});
  store->after_pending([&] { realm.on_slow(worker.id, policy::LimitKind::max_events, {}); });
  store->flush();
  worker.inbox.clear();
  realm.on_recovered(worker.id, 0);
  CHECK(worker.inbox.size() == held);
  store->flush();
  CHECK(worker.inbox.size() == 10);
}

}  // namespace
}  // namespace spillway::streams
