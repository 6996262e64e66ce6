// Streams, Schedules and a Follower's filter, through the public API alone.
#include <limits>
#include <spillway/schedules.hpp>
#include <spillway/streams.hpp>

#include "support/suite.hpp"

namespace spillway::test {
namespace {

using namespace std::chrono_literals;

const std::string kTypedStream =
    "[[realm]]\nname = 'realm1'\n[[realm.stream]]\nname = 's'\ntopic = 't.'\nmatch = 'prefix'\n";

// One route for each serializer, in process and over both kinds of socket.
void with_typed_stream(const Scenario& scenario, const std::string& retention = "") {
  run_on({TransportKind::inprocess, Serializer::msgpack}, scenario, kTypedStream + retention);
  run_on({TransportKind::ws, Serializer::json}, scenario, kTypedStream + retention);
  run_on({TransportKind::tcp, Serializer::cbor}, scenario, kTypedStream + retention);
}

TEST_CASE("what Streams appends, it reads and lists") {
  with_typed_stream([](RouterRig& rig) {
    Client client = rig.connect();
    const Streams streams(client);
    const Appended first = streams.append("t.a", "one", {{"n", 1}}, {.key = "k"});
    CHECK((first.stream == "s" && first.sequence == 1 && !first.duplicate));
    CHECK(streams.append("t.a", "again", {}, {.key = "k"}).duplicate);
    CHECK(error_of([&] { streams.append("t.a", {}, {}, {.expected_sequence = 0}); }) ==
          "spillway.error.conflict");
    streams.append("t.b", {2, Value::binary({0, 255})}, {}, {.expected_sequence = 1});

    const StreamPage page = streams.read("s", {.limit = 1});
    REQUIRE(page.events.size() == 1);
    CHECK(page.events[0].topic == "t.a");
    CHECK(page.events[0].args == Value::array({"one"}));
    CHECK(page.events[0].kwargs == Value{{"n", 1}});
    CHECK((page.after == 1 && page.first_sequence == 1 && page.current_sequence == 2));
    CHECK(streams.read("s", {.topic = "t.b"}).events.at(0).args ==
          Value{2, Value::binary({0, 255})});
    CHECK(streams.read("s", {.topic = "t.a", .after = 1}).empty());
    CHECK(error_of([&] { streams.read("s", {.after = 1, .after_publication = 1}); }) ==
          "spillway.error.rewound");
    CHECK(error_of([&] { streams.read("s", {.min_sequence = 3}); }) == "spillway.error.behind");

    const StreamInfo info = streams.list().at(0);
    CHECK((info.stream == "s" && info.topic == "t." && info.match == Match::prefix));
    CHECK(info.current_sequence == 2);
    client = rig.connect();
    CHECK(error_of([&] { streams.list(); }) == "spillway.error.session_ended");
  });
}

TEST_CASE("events that are appended and published without waiting are stored in order") {
  with_typed_stream([](RouterRig& rig) {
    Client client = rig.connect({.max_in_flight = 64});
    const Streams streams(client);
    for (int number = 0; number < 200; number += 2) {
      streams.append_async("t.a", number);
      client.publish_async("t.b", number + 1);
    }
    client.flush();
    std::vector<int> numbers;
    for (const StoredEvent& event : streams.read("s").events) numbers.push_back(event.args.at(0));
    CHECK(counts_up_to(numbers, 200));
    streams.append_async("elsewhere");
    CHECK(error_of([&] { client.flush(); }) == "spillway.error.no_such_stream");
  });
}

TEST_CASE("a read steps over what is gone or does not fit, and tells each as a gap") {
  RouterRig rig({TransportKind::ws, Serializer::json}, kTypedStream + "max_events = 2");
  Client writer = rig.router().connect();
  for (const double value : {1.0, 2.0, std::numeric_limits<double>::infinity(), 4.0}) {
    Streams(writer).append("t.a", value);
  }
  Client reader = rig.connect();
  const StreamPage page = Streams(reader).read("s", {.after = 1});
  REQUIRE(page.gaps.size() == 2);
  CHECK((page.gaps[0].reason == "retention" && page.gaps[0].dropped == 1U));
  CHECK((page.gaps[1].reason == "unrepresentable" && page.gaps[1].dropped == 1U));
  CHECK(Streams(reader).read("s", {.after = page.after}).events.at(0).sequence == 4);
}

TEST_CASE("a follower takes a filter, and can start with the new events") {
  RouterRig rig({}, kTypedStream);
  Client client = rig.connect();
  for (const char* topic : {"t.a.x", "t.b.x", "t.a.y"}) Streams(client).append(topic);
  Collector<std::uint64_t> all;
  Collector<std::uint64_t> only_new;
  FollowerOptions options{.stream = "s", .topic = "t..x", .match = Match::wildcard};
  options.on_event = [&](const StoredEvent& event) { all.add(event.sequence); };
  const Follower from_oldest(rig.router().urls().at(0), options);
  options.only_new = true;
  options.on_event = [&](const StoredEvent& event) { only_new.add(event.sequence); };
  const Follower from_now(rig.router().urls().at(0), options);
  for (const auto deadline = wait_deadline(); from_now.position() == 0; catch_up(client)) {
    REQUIRE(std::chrono::steady_clock::now() < deadline);
  }
  for (const char* topic : {"t.b.y", "t.c.x"}) Streams(client).append(topic);
  CHECK(all.wait_for(3) == std::vector<std::uint64_t>{1, 2, 5});
  CHECK(only_new.first() == 5);
}

TEST_CASE("Schedules publishes later, lists and cancels") {
  with_typed_stream([](RouterRig& rig) {
    Collector<std::uint64_t> fired;
    Client client = rig.connect();
    client.subscribe("due", [&](const Event& event) { fired.add(event.publication()); });
    const Schedules schedules(client);
    const auto tomorrow =
        std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now()) + 24h;
    const std::uint64_t later = schedules.publish_at(tomorrow, "due", 1, {}, {.key = "k"});
    const std::uint64_t sooner = schedules.publish_after(1h, "due");

    const std::vector<ScheduledEvent> pending = schedules.list();
    REQUIRE(pending.size() == 2);
    CHECK((pending[0].id == sooner && pending[0].key.empty()));
    CHECK((pending[1].id == later && pending[1].topic == "due" && pending[1].key == "k"));
    CHECK((pending[1].time == tomorrow));
    CHECK(schedules.list(1).size() == 1);
    CHECK(schedules.cancel(sooner));
    CHECK(schedules.cancel("k"));
    CHECK_FALSE(schedules.cancel(later));
    const std::uint64_t overdue = schedules.publish_after(-1s, "due");
    CHECK(fired.first() == overdue);
  });
}

}  // namespace
}  // namespace spillway::test
