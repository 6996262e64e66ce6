#include "store/streams/archive.hpp"

#include <utility>

#include "store/streams/sqlite/event_log.hpp"
#include "store/streams/sqlite/schema.hpp"

namespace spillway::store::streams {
namespace {

class SqliteArchive final : public Archive {
 public:
  explicit SqliteArchive(sqlite::Database database)
      : database_(std::move(database)), skew_(sqlite::clock_skew(database_)) {
    for (sqlite::Rows rows = database_.query(
             "SELECT name, sequence, key FROM append_keys JOIN streams ON stream = id");
         rows.next();) {
      keys_[{std::string(rows.bytes(0)), rows.count(1)}] = rows.bytes(2);
    }
  }

  std::map<std::string, Span> streams() override {
    std::map<std::string, Span> streams;
    for (sqlite::Rows rows = database_.query("SELECT name, first, last FROM streams"); rows.next();)
      streams[std::string(rows.bytes(0))] = {rows.count(1), rows.count(2)};
    return streams;
  }

  std::vector<KeyedEvent> events(const std::string& stream, Sequence first, Portion most) override {
    std::vector<KeyedEvent> events;
    for (Event& event : log_.read(stream, {{first, kMaxId}, most}).events) {
      const auto key = keys_.find({stream, event.sequence});
      events.push_back({std::move(event)});
      if (key != keys_.end()) events.back().key = key->second;
    }
    return events;
  }

  std::vector<Queue> queues() override {
    std::vector<Queue> queues;
    for (sqlite::Rows rows = database_.query("SELECT * FROM queues ORDER BY id"); rows.next();) {
      queues.push_back({{std::string(rows.bytes(1)), std::string(rows.bytes(2))},
                        {std::chrono::milliseconds{rows.integer(3)}, rows.count(4)},
                        rows.count(5),
                        rows.count(6),
                        unfinished_of(rows.count(0))});
    }
    return queues;
  }

  std::vector<Schedule> schedules() override {
    std::vector<Schedule> schedules;
    for (sqlite::Rows rows =
             database_.query("SELECT *, state = 1 FROM schedules ORDER BY revision");
         rows.next();) {
      const bool is_delay = rows.count(9) != 0;
      schedules.push_back(
          {PublicationId{rows.count(1)}, rows.count(0),
           rows.is_null(2) ? std::nullopt : std::optional(std::string(rows.bytes(2))),
           is_delay ? rows.time(4) + skew_ : rows.time(4), is_delay, std::string(rows.bytes(5)),
           rows.payload(6)});
    }
    return schedules;
  }

  std::vector<FiredKey> fired_keys() override {
    std::vector<FiredKey> keys;
    for (sqlite::Rows rows = database_.query("SELECT * FROM fired_keys"); rows.next();) {
      keys.push_back(
          {std::string(rows.bytes(0)), rows.time(1), PublicationId{rows.count(2)}, rows.time(3)});
    }
    return keys;
  }

 private:
  std::vector<Unfinished> unfinished_of(std::uint64_t queue) {
    std::vector<Unfinished> unfinished;
    for (sqlite::Rows rows = database_.query(
             "SELECT sequence, attempts, state = 2, due FROM unfinished WHERE queue = ?", queue);
         rows.next();) {
      const Time due = rows.time(3);
      unfinished.push_back(
          {rows.count(0), rows.count(1), rows.count(2) != 0, due == Time{} ? due : due + skew_});
    }
    return unfinished;
  }

  sqlite::Database database_;
  sqlite::EventLog log_{database_};
  Time::duration skew_;
  std::map<std::pair<std::string, Sequence>, std::string> keys_;
};

}  // namespace

std::unique_ptr<Archive> Archive::open(const std::filesystem::path& path) {
  auto database = sqlite::read_database(path);
  return database ? std::make_unique<SqliteArchive>(std::move(*database)) : nullptr;
}

}  // namespace spillway::store::streams
