#include "store/sqlite/database_exporter.hpp"

#include <utility>

#include "base/log.hpp"
#include "store/sqlite/events/batches.hpp"
#include "store/sqlite/migration.hpp"
#include "store/sqlite/queue_row.hpp"
#include "store/sqlite/schedule_table.hpp"

namespace spillway::store {

DatabaseExporter::DatabaseExporter(sqlite::Database database, std::uint64_t version)
    : database_(std::move(database)),
      has_checksums_(version > 1),
      skew_(sqlite::clock_skew(database_)) {
  database_.check_structure();
  if (has_checksums_) sqlite::StreamHead::check_all(database_);
  for (sqlite::Rows rows = database_.query(
           "SELECT name, sequence, key FROM append_keys JOIN streams ON stream = id");
       rows.next();) {
    keys_[{std::string(rows.bytes(0)), rows.count(1)}] = rows.bytes(2);
  }
}

std::map<std::string, SequenceRange> DatabaseExporter::streams() {
  std::map<std::string, SequenceRange> streams;
  for (sqlite::Rows rows = database_.query("SELECT name, first, last FROM streams"); rows.next();)
    streams[std::string(rows.bytes(0))] = {rows.count(1), rows.count(2)};
  return streams;
}

std::vector<DatabaseExporter::KeyedEvent> DatabaseExporter::events(const std::string& stream,
                                                                   Sequence first,
                                                                   BatchLimit limit) {
  std::vector<KeyedEvent> events;
  std::vector<Event> stored =
      has_checksums_ ? read_events(database_, sqlite::StreamHead::load(database_, stream),
                                   {{first, kMaxId}, limit})
                           .events
                     : read_version_1(database_, stream, first, limit);
  for (Event& event : stored) {
    const auto key = keys_.find({stream, event.sequence});
    events.push_back({std::move(event)});
    if (key != keys_.end()) events.back().key = key->second;
  }
  return events;
}

std::vector<DatabaseExporter::Queue> DatabaseExporter::queues() {
  using Stage = QueueRules::Stage;
  std::vector<Queue> queues;
  for (sqlite::Rows rows = database_.query("SELECT * FROM queues ORDER BY id"); rows.next();) {
    const auto row =
        has_checksums_ ? sqlite::QueueRow::checked_in(rows) : sqlite::QueueRow::in(rows);
    Queue queue{row.name, row.settings, row.cursor, row.missed};
    if (row.settings.filter) {
      // What retention took from it is in `missed` already.
      const auto head = sqlite::StreamHead::load(database_, row.name.stream);
      queue.cursor = std::max(queue.cursor, head.retained.first - 1);
    }
    for (sqlite::Rows items = database_.query(
             "SELECT sequence, state = ?, attempts, due FROM unfinished WHERE queue = ?",
             Stage::dead, rows.count(0));
         items.next();) {
      const Time due = items.time(3);
      queue.unfinished[items.count(0)] = {items.count(1) != 0 ? Stage::dead : Stage::waiting,
                                          items.count(2), due == Time{} ? due : due + skew_};
    }
    queues.push_back(std::move(queue));
  }
  return queues;
}

std::vector<Schedule> DatabaseExporter::schedules() {
  std::vector<Schedule> schedules;
  for (sqlite::Rows rows = database_.query("SELECT * FROM schedules ORDER BY revision");
       rows.next();) {
    if (has_checksums_ && !sqlite::ScheduleTable::is_intact(rows)) {
      spdlog::error("schedule {} is corrupt, and is left out", rows.count(1));
      continue;
    }
    Schedule& schedule = schedules.emplace_back(sqlite::ScheduleTable::schedule_in(rows));
    if (schedule.is_delay) schedule.due += skew_;
    schedule.payload = rows.payload(6);
  }
  return schedules;
}

std::vector<DatabaseExporter::FiredKey> DatabaseExporter::fired_keys() {
  std::vector<FiredKey> keys;
  for (sqlite::Rows rows = database_.query("SELECT * FROM fired_keys"); rows.next();) {
    keys.push_back(
        {std::string(rows.bytes(0)), rows.time(1), PublicationId{rows.count(2)}, rows.time(3)});
  }
  return keys;
}

std::unique_ptr<DatabaseExporter> DatabaseExporter::open(const std::filesystem::path& path) {
  sqlite::Database database(path, sqlite::Database::Access::read);
  const std::uint64_t version = sqlite::readable_version(database);
  return version == 0 ? nullptr : std::make_unique<DatabaseExporter>(std::move(database), version);
}

}  // namespace spillway::store
