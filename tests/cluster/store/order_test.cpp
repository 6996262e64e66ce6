// Which of the store's requests wait for each other.
#include "cluster/names.hpp"
#include "cluster/store/response_sequencer.hpp"
#include "cluster/store/rig.hpp"
#include "support/manual_clock.hpp"

namespace spillway::cluster::jetstore {
namespace {

TEST_CASE("results keep their order within a lane, and after_all() holds up nothing") {
  test::ManualClock clock;
  ResponseSequencer sequencer(clock.timers);
  std::string order;
  const auto reserve = [&](const Lane& lane, char name) {
    return sequencer.reserve(lane, Done([&order, name](const auto&) { order += name; }));
  };
  const Done first = reserve("a", '1');
  reserve("a", '2')(kDone);
  sequencer.after_all([&] { order += '|'; });
  reserve("b", '3')(kDone);
  sequencer.pause("c");
  reserve("c", '4')(kDone);
  CHECK(order.empty());
  clock.timers.run_due();
  CHECK(order == "3");
  first(kDone);
  clock.timers.run_due();
  CHECK(order == "312|");
  CHECK_FALSE(sequencer.empty());
  sequencer.resume("c");
  clock.timers.run_due();
  CHECK(order == "312|4");
  CHECK(sequencer.empty());
}

struct OrderRig : StoreCluster {
  OrderRig() : StoreCluster(shared_server()) {}

  auto note(std::string name) {
    return [this, name = std::move(name)](const auto&... result) {
      CHECK((bool(result) && ...));
      order += name + " ";
    };
  }

  StoreNode& node = join();
  const std::string events = events_stream(prefix_of(settings, realm), "s");
  const QueueName queue{"s", "q"};
  std::string order;
};

TEST_CASE_FIXTURE(OrderRig,
                  "a stream that does not answer delays no other stream, queue or schedule") {
  node.ask<std::monostate>(&Store::configure, "other", StreamDefinition{"o"});
  node.tap->held = events + ".";
  node.store->append("s", numbered(1), {}, note("append"));
  node.store->after_appends("s", note("after"));
  node.store->read("s", {}, note("read"));
  node.store->open_queue(queue, {}, note("open"));
  node.store->after_pending(note("all"));

  const QueueName other{"other", "q"};
  node.ask<AppendResult>(&Store::append, "other", numbered(2), AppendConditions{});
  CHECK(node.read("other").events.size() == 1);
  node.ask<std::optional<QueueSettings>>(&Store::open_queue, other, QueueSettings{});
  CHECK(node.ask<FetchResult>(&Store::fetch, other, BatchLimit{1}, kNoon).leases.size() == 1);
  node.ask<ScheduleResult>(&Store::put_schedule, Schedule{PublicationId{1}}, std::nullopt, kNoon);
  node.store->after_appends("other", note("other"));
  loop.run_until([&] { return !order.empty(); });
  CHECK(order == "other ");

  node.tap->held.clear();
  node.tap->release();
  loop.run_until([&] { return order.ends_with("all "); });
  CHECK(order == "other append after read open all ");
}

TEST_CASE_FIXTURE(OrderRig, "a short read overtakes a long one of the same stream") {
  node.append_all(std::vector<std::string>(600, "t"));
  node.read("s", 601);
  node.store->read("s", {{1, 599}, {999}}, note("long"));
  node.store->read("s", {{600, 600}, {1}}, note("short"));
  node.tap->held = "MSG.GET." + events;
  loop.run_until([&] { return !node.tap->waiting.empty(); });
  // Once this has its answer, both reads are waiting for events.
  node.ask<SequenceRange>(&Store::range_for_time, "s", kNoon, kNoon);
  node.tap->held.clear();
  node.tap->release();
  loop.run_until([&] { return node.store->backlog() == 0; });
  CHECK(order == "short long ");
}

TEST_CASE_FIXTURE(OrderRig, "a fetch that is pending during a rewind returns no lost event") {
  bool is_rewound = false;
  node.store->set_observer(
      {.stream_rewound = [&](const std::string&, Sequence) { is_rewound = true; }});
  node.ask<std::optional<QueueSettings>>(&Store::open_queue, queue, QueueSettings{});
  node.append_all({"t"});
  node.tap->held = "MSG.GET." + events;
  std::optional<Expected<FetchResult>> fetched;
  node.store->fetch(queue, {1}, kNoon,
                    [&](Expected<FetchResult> result) { fetched = std::move(result); });
  loop.run_until([&] { return !node.tap->waiting.empty(); });
  node.tap->held.clear();

  REQUIRE(loop.call(*node.bus, "STREAM.DELETE." + events));
  loop.run_until([&] { return is_rewound; });
  node.append_all({"t"});
  node.tap->release();
  loop.run_until([&] { return fetched.has_value(); });
  REQUIRE_FALSE(fetched.value());
  CHECK(doctest::String(fetched.value().error().message.c_str()) ==
        doctest::Contains("has lost the events"));
}

}  // namespace
}  // namespace spillway::cluster::jetstore
