// Moving a single node's database into a cluster.
#include "cluster/store/import.hpp"

#include <fstream>
#include <sstream>

#include "cluster/store/rig.hpp"
#include "store/streams/sqlite/database.hpp"

namespace spillway::cluster::jetstore {
namespace {

using namespace std::chrono_literals;

std::string bytes_in(const std::filesystem::path& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  return bytes.str();
}

struct Moving : StoreCluster {
  // A single node's store.
  struct BackEnd {
    std::unique_ptr<Store> open() {
      return store::streams::open_sqlite_store(directory, moving.realm, true, [](const auto&) {});
    }

    Moving& moving;
    store::DataDirectory directory{moving.scratch.path(), false};
  };
  using Alone = store::streams::Subject<BackEnd>;

  Moving() { join_nothing(); }

  // Once the servers have a leader.
  StoreNode& join_nothing() {
    StoreNode& node = start();
    loop.run_until([&] { return node.store->ready(); });
    return node;
  }
  std::filesystem::path database() const { return scratch.path() / "streams" / (realm + ".db"); }
  // The counts, or the failure.
  doctest::String run() const {
    const auto moved = import_realm(settings, scratch.path(), realm);
    if (!moved) return moved.error().message.c_str();
    std::ostringstream text;
    text << moved->streams << " " << moved->events << " " << moved->queues << " "
         << moved->schedules;
    return text.str().c_str();
  }

  test::ScratchDirectory scratch;
  QueueName queue{"s", "q"};
};

TEST_CASE_FIXTURE(Moving, "an import keeps sequences, positions, retries, dead letters and keys") {
  {
    Alone alone{{*this}};
    alone.retain({.max_events = 3000});
    alone.fill(3009);
    alone.ask<Appended>(&Store::append, "s", numbered(3010, kNoon, 2'000'000), Conditions{"k"});
    alone.ask<std::optional<QueueSettings>>(&Store::open_queue, queue, QueueSettings{1s, 3});
    alone.ask<Fetched>(&Store::fetch, queue, Portion{4}, kNoon);
    using Kind = Settlement::Kind;
    alone.ask<std::monostate>(
        &Store::settle, queue,
        std::vector<Settlement>{{11}, {12, Kind::retry, kNoon + 5s}, {13, Kind::bury}});
    alone.ask<Scheduled>(&Store::put_schedule, Schedule{PublicationId{7}, 0, "k", kNoon, true, "t"},
                         std::nullopt, kNoon);
    alone.ask<std::monostate>(&Store::shift_delays, 1h);
    CHECK(run() == doctest::Contains("is in use"));
  }
  const std::string before = bytes_in(database());
  CHECK(run() == "1 3000 1 1");
  CHECK((bytes_in(database()) == before));
  CHECK_FALSE(std::filesystem::exists(database().string() + "-wal"));

  StoreNode& node = join();
  const Page page = node.read();
  REQUIRE(page.events.size() == 3000);
  CHECK(page.events.front().sequence == 11);
  CHECK(number(page.events.front().publication) == 1011);
  CHECK((page.events.front().time == kNoon + 11s));
  CHECK(page.events.back().size() > 2'000'000);
  CHECK(node.ask<Located>(&Store::locate, "s", PublicationId{1500}).sequence.value_or(0) == 500);
  CHECK(node.ask<Appended>(&Store::append, "s", numbered(1), Conditions{"k"}).sequence == 3010);
  CHECK(node.ask<Appended>(&Store::append, "s", numbered(1), Conditions{{}, 3010}).sequence ==
        3011);

  const auto leases = node.ask<Fetched>(&Store::fetch, queue, Portion{2}, Time{kNoon + 1h}).leases;
  REQUIRE(leases.size() == 2);
  CHECK(leases[0].event.sequence == 14);
  CHECK(leases[0].attempt == 2);
  CHECK(leases[1].event.sequence == 15);
  const auto later = node.ask<Fetched>(&Store::fetch, queue, Portion{1}, Time{kNoon + 1h + 5s});
  CHECK(later.leases.at(0).event.sequence == 12);
  CHECK(node.ask<std::optional<QueueStats>>(&Store::stats, queue).value().dead == 1);
  CHECK((node.ask<std::vector<Schedule>>(&Store::list_schedules, 9U).at(0).due == kNoon + 1h));

  // A second run undoes nothing of what came after the first.
  CHECK(run() == "1 3000 1 1");
  CHECK(node.ask<std::optional<QueueStats>>(&Store::stats, queue).value().leased == 3);
}

TEST_CASE_FIXTURE(Moving, "a database of format version 1 is imported") {
  std::filesystem::create_directories(database().parent_path());
  store::streams::sqlite::Database(database())
      .run_script(bytes_in("tests/store/streams/version_1.sql"));
  CHECK(run() == "1 3 1 1");
  StoreNode& node = join_nothing();
  CHECK(std::string(node.read("orders").events.at(1).payload.view().args) == "[2]");
  const auto fetched =
      node.ask<Fetched>(&Store::fetch, QueueName{"orders", "packers"}, Portion{9}, kNoon);
  REQUIRE(fetched.leases.size() == 2);
  CHECK(fetched.leases[0].attempt == 2);
  CHECK(node.ask<std::vector<Schedule>>(&Store::list_schedules, 9U).at(0).key.value_or("") ==
        "far");
}

TEST_CASE_FIXTURE(Moving, "an import that was interrupted keeps nodes out, and goes on later") {
  Alone{{*this}}.fill(3000);
  const auto set_serializer = [&](const std::string& value) {
    store::streams::sqlite::Database(database())
        .run_script("UPDATE events SET serializer = " + value + " WHERE publication = 3500");
  };
  set_serializer("9");
  CHECK(run() == doctest::Contains("damaged"));
  StoreNode& node = start();
  loop.run_until(
      [&] { return node.store->trouble().value_or(Trouble{}).message.starts_with("an import"); });
  CHECK_FALSE(node.attempt<Appended>(&Store::append, "s", numbered(1), Conditions{}));

  set_serializer("0");
  CHECK(run() == "1 3000 0 0");
  loop.run_until([&] { return node.store->ready(); });
  const Page page = node.read();
  CHECK(page.events.size() == 3000);
  CHECK(number(page.events.back().publication) == 4000);
}

TEST_CASE_FIXTURE(Moving, "an import is refused where the cluster holds other data") {
  CHECK(run() == "0 0 0 0");
  CHECK_FALSE(import_realm(settings, scratch.path() / "missing", realm));
  Alone{{*this}}.fill(3);
  StoreNode& node = nodes.front();
  SUBCASE("events") { node.ask<Appended>(&Store::append, "s", numbered(9), Conditions{}); }
  SUBCASE("a schedule") {
    node.ask<Scheduled>(&Store::put_schedule, Schedule{PublicationId{7}}, std::nullopt, kNoon);
  }
  SUBCASE("another import") {
    CHECK(run() == "1 3 0 0");
    Alone{{*this}}.fill(1);
  }
  CHECK(run() == doctest::Contains("already holds other data"));
}

}  // namespace
}  // namespace spillway::cluster::jetstore
