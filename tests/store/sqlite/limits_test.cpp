// What bounds the SQLite back end: its schedules, its open files, and its idle work.
#include <random>

#include "store/contract.hpp"
#include "store/sqlite/database.hpp"
#include "store/sqlite/tables.hpp"

namespace spillway::store {
namespace {

using namespace std::chrono_literals;

struct Bounded : StoreFixture<SqliteBackEnd> {
  // A schedule that weighs 1,000 bytes and `extra`.
  static Schedule weighing(char key, std::size_t extra = 0) {
    return {.id = PublicationId{static_cast<std::uint64_t>(key)},
            .key = std::string(1, key),
            .due = kNoon + std::chrono::seconds{key},
            .topic = "é",
            .payload = numbered(1, kNoon, 738 + extra).payload};
  }
  // The failure, or nothing.
  std::string put(char key, std::size_t extra = 0) const {
    std::string failure;
    store->put_schedule(weighing(key, extra), {}, kNoon, [&](const auto& result) {
      if (!result) failure = result.error().message;
    });
    store->flush();
    return failure;
  }
  void restart(std::size_t max_schedules) {
    reopen();
    store->limit_schedules(max_schedules);
  }
  std::optional<Time> swept(Time now) {
    while (ask<bool>(&Store::sweep, now)) continue;
    return store->next_sweep();
  }
};

TEST_CASE_FIXTURE(Bounded, "max_schedules counts what is pending, to the byte") {
  restart(2000);
  REQUIRE(put('a') == "");
  CHECK(put('b', 1) == "a realm's pending schedules may take 2000 bytes (max_schedules)");
  REQUIRE(put('b') == "");
  CHECK(put('a', 1) != "");
  CHECK(put('a') == "");
  CHECK_FALSE(store->write_failed());

  SUBCASE("a cancelled one makes room") {
    CHECK(ask<bool>(&Store::cancel_schedule, ScheduleName{.key = "a"}));
  }
  SUBCASE("a fired one makes room") {
    const auto due = ask<DueSchedules>(&Store::take_due, std::vector<PublicationId>{},
                                       BatchLimit{9}, weighing('a').due);
    CHECK(due.schedules.size() == 1);
  }
  for (const bool restarts : {false, true}) {
    if (restarts) restart(2000);
    CHECK(put('c', 1) != "");
    CHECK(put('c') == "");
    CHECK(ask<bool>(&Store::cancel_schedule, ScheduleName{.key = "c"}));
  }
}

TEST_CASE_FIXTURE(Bounded, "a database that is already past max_schedules opens and fires") {
  for (const char key : {'a', 'b', 'c'}) REQUIRE(put(key) == "");
  restart(1000);
  CHECK(put('d') != "");
  CHECK(put('a') == "");
  CHECK(ask<DueSchedules>(&Store::take_due, std::vector<PublicationId>{}, BatchLimit{9},
                          Time{kNoon + 1h})
            .schedules.size() == 3);
  CHECK(put('d') == "");
}

TEST_CASE("what a rolled back transaction did is not counted") {
  const test::ScratchDirectory scratch;
  sqlite::Tables tables(scratch.path() / "db");
  const QueueName queue{"s", "q"};
  tables.schedules.set_max_weight(1000);
  tables.database.begin();
  tables.events.append("s", numbered(1), {});
  tables.queues.open(queue, {});
  tables.commit(true);
  for (int attempt = 0; attempt < 2; ++attempt) {
    tables.database.begin();
    CHECK(tables.schedules.put(Bounded::weighing('a'), {}, kNoon));
    CHECK(tables.queues.stats(queue).value().counts.leased == 0);
    CHECK(tables.queues.fetch(queue, {1}, kNoon).leases.size() == 1);
    tables.roll_back();
  }
}

TEST_CASE("a queue's running counts agree with its rows") {
  const test::ScratchDirectory scratch;
  sqlite::Tables tables(scratch.path() / "db");
  const QueueName queue{"s", "q"};
  const unsigned seed = std::random_device{}();
  CAPTURE(seed);
  std::mt19937 random(seed);
  tables.database.begin();
  tables.events.configure("s", {.max_events = 12});
  for (int step = 0; step < 2000; ++step) {
    tables.queues.open(queue, {.max_attempts = 2});
    const Sequence some = tables.events.trimmed_head("s").retained.last - random() % 14;
    const auto roll = random() % 100;
    if (roll < 15) {
      tables.events.append("s", numbered(1), {});
    } else if (roll < 35) {
      tables.queues.fetch(queue, {3}, kNoon);
    } else if (roll < 85) {
      tables.queues.settle(queue, {{some, static_cast<Settlement::Kind>(random() % 5)}});
    } else if (roll < 99) {
      tables.queues.settle_dead(queue, some, roll % 2 == 0);
    } else {
      tables.queues.remove(queue);
      continue;
    }
    const QueueStats kept = tables.queues.stats(queue).value().counts;
    const auto rows_at = [&](int stage) {
      return tables.database.count("SELECT count(*) FROM unfinished WHERE state = ?", stage);
    };
    const std::uint64_t ahead = tables.events.trimmed_head("s").retained.last -
                                tables.database.count("SELECT cursor FROM queues");
    REQUIRE(std::array{kept.pending, kept.leased, kept.dead} ==
            std::array{ahead + rows_at(0), rows_at(1), rows_at(2)});
  }
}

TEST_CASE("a queue is told of each event that retention removes in several steps") {
  for (const auto& filter : {std::optional<TopicFilter>(), std::optional(TopicFilter{"a"})}) {
    const test::ScratchDirectory scratch;
    sqlite::Tables tables(scratch.path() / "db");
    const QueueName queue{"s", "q"};
    tables.database.begin();
    tables.events.configure("s", {});
    tables.queues.open(queue, {.filter = filter});
    Event event = numbered(1);
    event.topic = "a";
    for (int count = 0; count < 500; ++count) tables.events.append("s", event, {});
    tables.events.set_step(sqlite::EventLog::kMinStep);
    tables.events.configure("s", {.max_events = 10});

    std::uint64_t accounted = 0;
    for (int fetches = 0; fetches < 50; ++fetches) {
      const FetchResult fetched = tables.queues.fetch(queue, {5}, kNoon);
      for (const Lease& lease : fetched.leases) REQUIRE_FALSE(lease.event.is_corrupt);
      accounted += fetched.leases.size() + fetched.missed;
    }
    CHECK(accounted == 500);
  }
}

TEST_CASE_FIXTURE(Bounded, "a sweep is due only after a change, or when something expires") {
  CHECK_FALSE(store->next_sweep());
  fill(2);
  CHECK((store->next_sweep() == Time{}));
  CHECK_FALSE(swept(kNoon));
  read();
  CHECK_FALSE(store->next_sweep());

  retain({.max_age = 1h});
  CHECK((swept(kNoon) == kNoon + 1h + 1s));
  ask<AppendResult>(&Store::append, "s", numbered(3), AppendConditions{"key"});
  CHECK((swept(kNoon) == kNoon + kKeyWindow));
  CHECK_FALSE(swept(kNoon + 2h));

  REQUIRE(put('a') == "");
  ask<DueSchedules>(&Store::take_due, std::vector<PublicationId>{}, BatchLimit{9},
                    Time{kNoon + 3h});
  CHECK((swept(kNoon + 3h) == kNoon + 3h + kFiredWindow));
}

TEST_CASE("the least recently used databases lose their caches, and are then closed") {
  const test::ScratchDirectory scratch;
  sqlite::OpenDatabases open({.count = 2, .cache_bytes = 1'500'000});
  std::array<sqlite::OpenDatabases::Entry, 3> entries;
  std::vector<sqlite::Database> databases;
  for (const char* name : {"a", "b", "c"}) {
    databases.emplace_back(scratch.path() / name)
        .run_script("PRAGMA synchronous = OFF; CREATE TABLE t AS SELECT randomblob(1000000)");
  }
  open.check_in(entries[0], databases[0]);
  open.check_in(entries[1], databases[1]);
  CHECK(databases[0].cache_bytes() < 100'000);
  CHECK(databases[1].cache_bytes() > 1'000'000);

  open.check_out(entries[0]);
  open.check_in(entries[0], databases[0]);
  open.check_in(entries[2], databases[2]);
  CHECK(databases[0].is_open());
  CHECK_FALSE(databases[1].is_open());
  for (auto& entry : entries) open.check_out(entry);
}

TEST_CASE_FIXTURE(Bounded, "a database that was closed for others keeps its leases and retention") {
  const QueueName queue{"s", "q"};
  retain({.max_events = 2});
  fill(2);
  ask<std::optional<QueueSettings>>(&Store::open_queue, queue, QueueSettings{});
  ask<FetchResult>(&Store::fetch, queue, BatchLimit{1}, kNoon);

  // The log exists only while the database is open.
  const std::string log = database_path(back_end.directory, "realm1").string() + "-wal";
  REQUIRE(std::filesystem::exists(log));
  sqlite::OpenDatabases& open = back_end.directory.store_resources().databases;
  std::deque<std::pair<sqlite::OpenDatabases::Entry, std::optional<sqlite::Database>>> others(
      sqlite::OpenDatabases::default_limits().count);
  for (auto& [entry, database] : others) open.check_in(entry, database.emplace(":memory:"));
  for (auto& [entry, database] : others) open.check_out(entry);
  REQUIRE_FALSE(std::filesystem::exists(log));

  CHECK(ask<std::optional<QueueStats>>(&Store::stats, queue).value().leased == 1);
  fill(1);
  CHECK(read().retained.first == 2);
}

}  // namespace
}  // namespace spillway::store
