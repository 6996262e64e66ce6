// Importing a single router's database into a cluster.
#include "cluster/store/import.hpp"

#include <fstream>
#include <sstream>

#include "cluster/names.hpp"
#include "cluster/store/rig.hpp"
#include "cluster/store/state/store_state.hpp"
#include "cluster/waiting_bus.hpp"
#include "store/sqlite/database.hpp"
#include "support/manual_clock.hpp"

namespace spillway::cluster::jetstore {
namespace {

using namespace std::chrono_literals;

std::string bytes_in(const std::filesystem::path& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  return bytes.str();
}

struct ImportRig : StoreCluster {
  // A single node's store.
  struct BackEnd {
    std::unique_ptr<Store> open() {
      return store::open_sqlite_store(directory, rig.realm, true, [](const auto&) {});
    }

    ImportRig& rig;
    store::DataDirectory directory{rig.scratch.path(), false};
  };
  using SingleRouter = store::StoreFixture<BackEnd>;

  ImportRig() { join_nothing(); }

  // Returns once the servers have elected a leader.
  StoreNode& join_nothing() {
    StoreNode& node = start();
    loop.run_until([&] { return node.store->ready(); });
    return node;
  }
  std::filesystem::path database() const { return scratch.path() / "streams" / (realm + ".db"); }
  // Runs the import, and returns its counts or its failure.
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

TEST_CASE_FIXTURE(ImportRig,
                  "an import keeps sequences, positions, retries, dead letters and keys") {
  {
    SingleRouter single{{*this}};
    single.retain({.max_events = 3000});
    single.fill(3009);
    single.ask<AppendResult>(&Store::append, "s", numbered(3010, kNoon, 2'000'000),
                             AppendConditions{"k"});
    single.ask<std::optional<QueueSettings>>(&Store::open_queue, queue, QueueSettings{1s, 3});
    single.ask<FetchResult>(&Store::fetch, queue, BatchLimit{4}, kNoon);
    using Kind = Settlement::Kind;
    single.ask<std::monostate>(
        &Store::settle, queue,
        std::vector<Settlement>{{11}, {12, Kind::retry, kNoon + 5s}, {13, Kind::dead_letter}});
    single.ask<ScheduleResult>(&Store::put_schedule,
                               Schedule{PublicationId{7}, 0, "k", kNoon, true, "t"}, std::nullopt,
                               kNoon);
    single.ask<std::monostate>(&Store::shift_delays, 1h);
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
  CHECK(node.ask<LocateResult>(&Store::locate, "s", PublicationId{1500}).sequence.value_or(0) ==
        500);
  CHECK(node.ask<AppendResult>(&Store::append, "s", numbered(1), AppendConditions{"k"}).sequence ==
        3010);
  CHECK(node.ask<AppendResult>(&Store::append, "s", numbered(1), AppendConditions{{}, 3010})
            .sequence == 3011);

  const auto leases =
      node.ask<FetchResult>(&Store::fetch, queue, BatchLimit{2}, Time{kNoon + 1h}).leases;
  REQUIRE(leases.size() == 2);
  CHECK(leases[0].event.sequence == 14);
  CHECK(leases[0].attempt == 2);
  CHECK(leases[1].event.sequence == 15);
  const auto later =
      node.ask<FetchResult>(&Store::fetch, queue, BatchLimit{1}, Time{kNoon + 1h + 5s});
  CHECK(later.leases.at(0).event.sequence == 12);
  CHECK(node.ask<std::optional<QueueStats>>(&Store::stats, queue).value().dead == 1);
  CHECK((node.ask<std::vector<Schedule>>(&Store::list_schedules, 9U).at(0).due == kNoon + 1h));

  // A second run undoes nothing that happened after the first.
  CHECK(run() == "1 3000 1 1");
  CHECK(node.ask<std::optional<QueueStats>>(&Store::stats, queue).value().leased == 3);
}

TEST_CASE_FIXTURE(ImportRig, "a database of format version 1 is imported") {
  std::filesystem::create_directories(database().parent_path());
  store::sqlite::Database(database()).run_script(bytes_in("tests/store/sqlite/version_1.sql"));
  CHECK(run() == "1 3 1 1");
  StoreNode& node = join_nothing();
  CHECK(std::string(node.read("orders").events.at(1).payload.view().args) == "[2]");
  const auto fetched =
      node.ask<FetchResult>(&Store::fetch, QueueName{"orders", "packers"}, BatchLimit{9}, kNoon);
  REQUIRE(fetched.leases.size() == 2);
  CHECK(fetched.leases[0].attempt == 2);
  CHECK(node.ask<std::vector<Schedule>>(&Store::list_schedules, 9U).at(0).key.value_or("") ==
        "far");
}

TEST_CASE_FIXTURE(ImportRig,
                  "an interrupted import keeps nodes from starting, and can be resumed") {
  {
    SingleRouter single{{*this}};
    single.fill(2047);
    single.ask<AppendResult>(&Store::append, "s", numbered(0, kNoon, 2000), AppendConditions{});
    single.fill(952);
  }
  // NATS refuses the one large event.
  const std::string events = events_stream(prefix_of(settings, realm), "s");
  Value config{{"name", events},
               {"subjects", Value::array({events + ".>"})},
               {"description", "Spillway events, format 1"},
               {"num_replicas", settings.replicas},
               {"max_msg_size", 1000}};
  const auto apply_config = [&](const std::string& api) {
    loop.run_until([&] { return bool(loop.call(*nodes.front().bus, api + events, config)); });
  };
  apply_config("STREAM.CREATE.");
  CHECK(run() == doctest::Contains("were not all stored"));
  StoreNode& node = start();
  loop.run_until([&] {
    return node.store->error().value_or(ClusterError{}).message.starts_with("an import");
  });
  CHECK_FALSE(node.attempt<AppendResult>(&Store::append, "s", numbered(1), AppendConditions{}));

  config["max_msg_size"] = -1;
  apply_config("STREAM.UPDATE.");
  CHECK(run() == "1 3000 0 0");
  loop.run_until([&] { return node.store->ready(); });
  const Page page = node.read();
  CHECK(page.events.size() == 3000);
  CHECK(number(page.events.back().publication) == 1952);
}

TEST_CASE_FIXTURE(ImportRig, "an import keeps the place of a corrupt event") {
  SingleRouter{{*this}}.fill(1);
  store::sqlite::Database(database())
      .run_script("UPDATE batches SET events = zeroblob(length(events))");
  SingleRouter{{*this}}.fill(1);
  CHECK(run() == "1 2 0 0");
  const Page page = join().read();
  REQUIRE(page.events.size() == 2);
  CHECK(page.events[0].is_corrupt);
  CHECK_FALSE(page.events[1].is_corrupt);
}

// The test applies the entries, and says when they are all that the log holds.
struct ReplayedLog final : Log {
  explicit ReplayedLog(const bool& at_end) : is_at_end(at_end) {}

  ProposalId propose(std::string /*entry*/) override { return 0; }
  ProposalId propose_urgently(std::string /*entry*/) override { return 0; }
  void abandon() override {}
  ProposalId proposed() const override { return 0; }
  ProposalId settled() const override { return 0; }
  std::size_t unsettled_bytes() const override { return 0; }
  bool caught_up() const override { return is_at_end; }
  Position applied() const override { return 0; }
  std::uint64_t lag() const override { return 0; }
  std::uint64_t rebuilds() const override { return 0; }
  std::optional<ClusterError> error() const override { return std::nullopt; }

  const bool& is_at_end;
};

TEST_CASE("an import is judged unfinished only once the log is read to its end") {
  WaitingBus bus;
  test::ManualClock clock;
  const std::set<MemberId> gone;
  FakeMembership membership(gone, MemberId{1});
  const Settings settings;
  StateMachine* machine = nullptr;
  bool is_at_end = false;
  const auto open = [&](std::string_view /*name*/, StateMachine& driven) {
    machine = &driven;
    return std::make_unique<ReplayedLog>(is_at_end);
  };
  const auto store = open_cluster_store({bus, clock.timers, settings, "realm", open, membership});
  const auto replay_to_the_import = [&] {
    is_at_end = false;
    machine->restore("");
    machine->apply(pack(StoreEntry{entry::BeginImport{"source"}}), 1, 0);
  };
  const auto reach_end = [&] {
    is_at_end = true;
    machine->on_progress();
  };

  replay_to_the_import();
  CHECK_FALSE(store->error());
  CHECK_FALSE(store->ready());
  machine->apply(pack(StoreEntry{entry::FinishImport{"source"}}), 2, 0);
  machine->apply(pack(StoreEntry{entry::Upgrade{}}, kFormat), 3, 0);
  reach_end();
  CHECK_FALSE(store->error());
  CHECK(store->ready());

  replay_to_the_import();  // as in a rebuild
  CHECK_FALSE(store->error());
  reach_end();
  CHECK(store->error().value_or(ClusterError{}).kind == ClusterError::Kind::refused);
}

TEST_CASE_FIXTURE(ImportRig, "an import keeps a queue's filter") {
  const TopicFilter filter{"u"};
  {
    SingleRouter single{{*this}};
    single.fill(2);
    Event event = numbered(3);
    event.topic = filter.topic;
    single.ask<AppendResult>(&Store::append, "s", event, AppendConditions{});
    single.ask<std::optional<QueueSettings>>(&Store::open_queue, queue,
                                             QueueSettings{.filter = filter});
  }
  CHECK(run() == "1 3 1 0");
  StoreNode& node = join();
  CHECK(
      (node.ask<std::optional<QueueSettings>>(&Store::find_queue, queue).value().filter == filter));
  const auto leases = node.ask<FetchResult>(&Store::fetch, queue, BatchLimit{9}, kNoon).leases;
  REQUIRE(leases.size() == 1);
  CHECK(leases[0].event.sequence == 3);
}

TEST_CASE_FIXTURE(ImportRig, "an import is refused where the cluster holds other data") {
  CHECK(run() == "0 0 0 0");
  CHECK_FALSE(import_realm(settings, scratch.path() / "missing", realm));
  SingleRouter{{*this}}.fill(3);
  StoreNode& node = nodes.front();
  SUBCASE("events") {
    node.ask<AppendResult>(&Store::append, "s", numbered(9), AppendConditions{});
  }
  SUBCASE("a schedule") {
    node.ask<ScheduleResult>(&Store::put_schedule, Schedule{PublicationId{7}}, std::nullopt, kNoon);
  }
  SUBCASE("another import") {
    CHECK(run() == "1 3 0 0");
    SingleRouter{{*this}}.fill(1);
  }
  CHECK(run() == doctest::Contains("already holds other data"));
}

}  // namespace
}  // namespace spillway::cluster::jetstore
