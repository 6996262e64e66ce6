// Tests specific to the SQLite back end: its files and its format.
#include <fstream>
#include <sstream>

#include "store/contract.hpp"
#include "store/sqlite/database.hpp"
#include "store/sqlite/database_exporter.hpp"
#include "store/sqlite/verification.hpp"

namespace spillway::store {
namespace {

std::string contents_of(const std::filesystem::path& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  return bytes.str();
}

struct OnDisk : StoreFixture<SqliteBackEnd> {
  std::uintmax_t bytes_used() const {
    std::uintmax_t bytes = 0;
    for (const auto& file : std::filesystem::directory_iterator(path.parent_path()))
      bytes += file.file_size();
    return bytes;
  }

  std::filesystem::path path = database_path(back_end.directory, "realm1");
};

TEST_CASE_FIXTURE(OnDisk, "a store creates nothing until something is stored") {
  CHECK(ask<std::vector<Schedule>>(&Store::list_schedules, 9U).empty());
  CHECK_FALSE(ask<bool>(&Store::cancel_schedule, ScheduleName{.key = "k"}));
  CHECK_FALSE(std::filesystem::exists(back_end.directory.path()));
  fill(1);
  CHECK(std::filesystem::exists(path));
}

TEST_CASE_FIXTURE(OnDisk, "any realm name gives a file of its own in the folder") {
  const auto name = [&](const std::string& realm) {
    const auto file = database_path(back_end.directory, realm);
    CHECK(file.parent_path() == path.parent_path());
    return file.filename().string();
  };
  CHECK(name("com.shop") == "com.shop.db");
  CHECK(name("/A%") == "%2F%41%25.db");
  CHECK(name(std::string(900, 'x')).size() < 240);
  CHECK(name(std::string(900, 'x')) != name(std::string(901, 'x')));
}

TEST_CASE_FIXTURE(OnDisk, "the space of removed events goes back to the file system") {
  fill(300, 40'000);
  CHECK(bytes_used() > 12'000'000);
  retain({.max_events = 1});
  while (ask<bool>(&Store::sweep, kNoon)) continue;
  CHECK(bytes_used() < 1'000'000);
}

TEST_CASE_FIXTURE(OnDisk, "a database that cannot be trusted is refused, and left as it is") {
  fill(300, 400);
  store.reset();
  const char* cause = "damaged";
  const auto overwrite = [&](std::streamoff offset) {
    std::fstream(path, std::ios::in | std::ios::out | std::ios::binary).seekp(offset)
        << std::string(4096, '?');
  };
  SUBCASE("its header") { overwrite(0); }
  SUBCASE("a stream's record") { sqlite::Database(path).run("UPDATE streams SET last = 299"); }
  SUBCASE("cut short") { std::filesystem::resize_file(path, 4096 * 30); }
  SUBCASE("from a newer release") {
    sqlite::Database(path).run_script("PRAGMA user_version = 99");
    cause = "newer release";
  }
  SUBCASE("another program's") {
    sqlite::Database(path).run_script("PRAGMA application_id = 1");
    cause = "not a Spillway database";
  }
  const std::string before = contents_of(path);
  CHECK_THROWS_WITH(back_end.open(), doctest::Contains(cause));
  CHECK((contents_of(path) == before));
  CHECK(bytes_used() == before.size());
}

TEST_CASE_FIXTURE(OnDisk, "a database of format version 1 opens with all that it held") {
  std::filesystem::create_directories(path.parent_path());
  sqlite::Database(path).run_script(
      contents_of(std::filesystem::path("tests/store/sqlite/version_1.sql")));
  const auto exported = [&] {
    const auto exporter = DatabaseExporter::open(path);
    return std::array{exporter->events("orders", 2, {9}).size(), exporter->queues().size(),
                      exporter->schedules().size()};
  };
  CHECK(exported() == std::array<std::size_t, 3>{2, 1, 1});
  CHECK(verify_database(path)->version == 1);
  reopen();
  store.reset();
  CHECK(exported() == std::array<std::size_t, 3>{2, 1, 1});
  CHECK(verify_database(path)->version == 2);
  CHECK(verify_database(path)->fault_count == 0);
  reopen();
  const Page page = ask<Page>(&Store::read, "orders", Query{.limit = {9}});
  REQUIRE(page.events.size() == 3);
  CHECK(std::string(page.events[1].payload.view().args) == "[2]");
  const auto fetched =
      ask<FetchResult>(&Store::fetch, QueueName{"orders", "packers"}, BatchLimit{9}, kNoon);
  REQUIRE(fetched.leases.size() == 2);
  CHECK(fetched.leases[0].event.sequence == 2);
  CHECK(fetched.leases[0].attempt == 2);
  CHECK(ask<std::vector<Schedule>>(&Store::list_schedules, 9U).at(0).key.value_or("") == "far");
}

TEST_CASE_FIXTURE(OnDisk, "a read sees its stream's earlier appends") {
  std::size_t seen = 0;
  std::size_t seen_when_idle = 0;
  store->append("s", numbered(1), {}, [](const auto&) {});
  store->read("s", {.limit = {9}}, [&](const auto& page) { seen = page->events.size(); });
  store->after_pending([&] { seen_when_idle = seen; });
  store->flush();
  CHECK(seen_when_idle == 1);
}

// The events are too few for an index, and too large to be searched in one slice.
struct LongSearch : OnDisk {
  LongSearch() {
    for (std::uint64_t n = 1; n < 1000; ++n)
      store->append("s", numbered(n, kNoon, 5000), {}, [](const auto&) {});
    store->flush();
  }
};

TEST_CASE_FIXTURE(LongSearch, "a long search lets a later read pass") {
  std::string order;
  store->read("s", {.limit = {9}, .filter = TopicFilter{"absent"}},
              [&](const auto& page) { order += page->events.empty() ? "search " : "?"; });
  store->read("other", {.limit = {9}}, [&](const auto& /*page*/) { order += "read "; });
  store->flush();
  CHECK(order == "read search ");
}

TEST_CASE_FIXTURE(LongSearch, "a long backlog of a queue with a filter is counted in full") {
  const QueueName queue{"s", "q"};
  ask<std::optional<QueueSettings>>(&Store::open_queue, queue,
                                    QueueSettings{.filter = TopicFilter{"t"}, .after = 9});
  CHECK(ask<std::optional<QueueStats>>(&Store::stats, queue).value().pending == 990);
}

}  // namespace
}  // namespace spillway::store
