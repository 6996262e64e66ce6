// A database whose bytes change on disk.
#include <fstream>

#include "store/sqlite/database_exporter.hpp"
#include "store/sqlite/events/block_summary.hpp"
#include "store/sqlite/stream_rig.hpp"
#include "store/sqlite/verification.hpp"

namespace spillway::store::sqlite {
namespace {

using namespace std::chrono_literals;

std::string by_parity(Sequence n) { return n % 2 == 0 ? "even" : "odd"; }

bool is_as_appended(const Event& event) {
  const Event original = numbered(event.sequence);
  const wamp::Payload payload = event.payload.view();
  return event.topic == by_parity(event.sequence) && event.publication == original.publication &&
         event.time == original.time && event.attributes.empty() && payload.kwargs.empty() &&
         payload.serializer == Serializer::json && payload.args == original.payload.view().args;
}

TEST_CASE_FIXTURE(StreamRig, "a flipped byte anywhere in a batch costs its own event alone") {
  append(4, by_parity);
  const std::size_t size = tables.database.count("SELECT length(events) FROM batches");
  for (std::size_t at = 0; at < size; ++at) {
    CAPTURE(at);
    const auto flip = [&] {
      flip_byte("batches", "events", head().position(4), at, static_cast<int>(at % 8));
    };
    flip();
    const Page page = read({.limit = {9}, .reverse = at % 2 == 0});
    CHECK(std::ranges::count_if(page.events, &Event::is_corrupt) == 1);
    CHECK(std::ranges::count_if(page.events, is_as_appended) == 3);
    for (const Event& event : read({.limit = {9}, .filter = TopicFilter{"odd"}}).events)
      CHECK((event.is_corrupt || (event.topic == "odd" && is_as_appended(event))));
    flip();
  }
}

TEST_CASE_FIXTURE(StreamRig, "a batch under another key passes for no event") {
  append(4, by_parity);
  append(4, by_parity);
  tables.database.run("UPDATE batches SET position = position - 2 WHERE position = ?",
                      head().position(4));
  const Page page = read({.limit = {9}});
  CHECK(std::ranges::count_if(page.events, &Event::is_corrupt) == 4);
  CHECK(std::ranges::count_if(page.events, is_as_appended) == 4);
}

TEST_CASE_FIXTURE(StreamRig, "an event that was corrupt before it was indexed is in every filter") {
  append(1, by_parity);
  flip_byte("batches", "events", head().position(1), 0);
  append(8500, [](Sequence n) { return "t" + std::to_string(n); });
  while (tables.events.sweep(kNoon, true)) continue;
  REQUIRE(head().indexed[1] == 8000);
  CHECK(sequences({.limit = {9}, .filter = TopicFilter{"t7000"}}) ==
        std::vector<Sequence>{1, 7000});
}

TEST_CASE_FIXTURE(StreamRig, "a block whose summary is damaged is searched event by event") {
  append(1000, by_parity);
  flip_byte("block_summaries", "summary", head().position(1000), 24);
  PublicationSearch search(numbered(1).publication);
  while (!search.advance(tables.database, head(), 1)) continue;
  CHECK(search.take_result().sequence.value_or(0) == 1);
}

TEST_CASE_FIXTURE(StreamRig, "a corrupt event expires with the next good one") {
  append(2, by_parity);
  flip_byte("batches", "events", head().position(2), 17);
  tables.events.configure("s", {.max_age = 1h});
  tables.events.sweep(kNoon + 1min, true);
  CHECK(head().retained.first == 1);
  tables.events.sweep(kNoon + 2h, true);
  CHECK(head().retained.first == 3);
}

struct DamagedStore : StoreFixture<SqliteBackEnd> {
  std::string file_bytes() {
    store.reset();
    std::ifstream file(path, std::ios::binary);
    return {std::istreambuf_iterator<char>(file), {}};
  }
  void restart_on(const std::string& bytes) {
    std::ofstream(path, std::ios::binary) << bytes;
    reopen();
  }
  std::string faults() const {
    std::string text;
    const auto found = verify_database(path);
    REQUIRE(found);
    for (const std::string& fault : found->faults) text += fault + ";";
    return text;
  }
  bool has_fault(std::string_view part) const { return faults().find(part) != std::string::npos; }

  std::filesystem::path path = database_path(back_end.directory, "realm1");
  QueueName queue{"s", "q"};
};

TEST_CASE_FIXTURE(DamagedStore, "a damaged page costs its events, and reads and queues go on") {
  fill(300, 400);
  ask<std::optional<QueueSettings>>(&Store::open_queue, queue, QueueSettings{});
  CHECK(faults() == "");
  std::string bytes = file_bytes();
  // The first event of a row is on a leaf, whose first byte is its type.
  bytes.at(bytes.rfind("t[1 ") / 4096 * 4096) = '?';
  restart_on(bytes);

  const Page page = read({.limit = {1000}});
  const auto lost = std::ranges::count_if(page.events, &Event::is_corrupt);
  CHECK(page.events.size() == 300);
  CHECK((lost > 0 && lost < 50));
  CHECK(ask<FetchResult>(&Store::fetch, queue, BatchLimit{1000}, kNoon).leases.size() == 300);
  CHECK(has_fault(fmt::format("corrupt events 1 to {};", lost)));
}

TEST_CASE_FIXTURE(DamagedStore, "a corrupt schedule does not fire, and holds up no other") {
  const Time due{Time::duration{0x0006'1122'3344'5566}};
  for (const std::uint64_t id : {0x11'2233'4455'6677U, 0x22'3344'5566'7788U}) {
    const bool is_first = id < 0x20'0000'0000'0000U;
    const Schedule schedule{PublicationId{id},
                            0,
                            {},
                            is_first ? due : due + 1s,
                            false,
                            is_first ? "first" : "second",
                            numbered(is_first ? 777 : 2).payload};
    ask<ScheduleResult>(&Store::put_schedule, schedule, std::nullopt, kNoon);
  }
  std::string bytes = file_bytes();
  const std::size_t topic = bytes.find("first[777]");
  SUBCASE("its payload") { bytes.at(topic + 6) ^= 1; }
  SUBCASE("its topic") { bytes.at(topic) ^= 1; }
  SUBCASE("its time") { bytes.at(topic - 1) ^= 1; }
  SUBCASE("its id") { bytes.at(topic - 10) ^= 1; }
  restart_on(bytes);
  CHECK(has_fault("is corrupt"));

  const auto taken =
      ask<DueSchedules>(&Store::take_due, std::vector<PublicationId>{}, BatchLimit{9}, due + 1h);
  REQUIRE(taken.schedules.size() == 1);
  CHECK(taken.schedules[0].topic == "second");
  CHECK(store->corrupt_schedules() == 1);
  CHECK(faults() == "");
}

TEST_CASE_FIXTURE(DamagedStore, "a queue with a damaged filter fails alone, and can be deleted") {
  ask<std::optional<QueueSettings>>(&Store::open_queue, queue,
                                    QueueSettings{.filter = TopicFilter{"topic.a"}});
  std::string bytes = file_bytes();
  bytes.at(bytes.find("topic.a") + 6) = 'b';
  restart_on(bytes);

  std::string failure;
  store->fetch(queue, {9}, kNoon, [&](const auto& result) { failure = result.error().message; });
  CHECK(ask<AppendResult>(&Store::append, "s", numbered(1), AppendConditions{}).sequence == 1);
  CHECK(failure == R"(the store failed: the record of queue "q" of stream "s" is damaged)");
  CHECK(has_fault("queue"));
  CHECK(ask<bool>(&Store::delete_queue, queue));
}

TEST_CASE_FIXTURE(DamagedStore, "an export keeps the place of a corrupt event") {
  fill(3);
  std::string bytes = file_bytes();
  bytes.at(bytes.find("t[2]")) ^= 1;
  std::ofstream(path, std::ios::binary) << bytes;
  const auto events = DatabaseExporter::open(path)->events("s", 1, {9});
  REQUIRE(events.size() == 3);
  CHECK((!events[0].event.is_corrupt && events[1].event.is_corrupt && !events[2].event.is_corrupt));
}

}  // namespace
}  // namespace spillway::store::sqlite
