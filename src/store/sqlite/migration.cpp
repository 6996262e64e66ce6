#include "store/sqlite/migration.hpp"

#include <filesystem>

#include "base/log.hpp"
#include "store/sqlite/events/batches.hpp"
#include "store/sqlite/events/index_builder.hpp"
#include "store/sqlite/queue_row.hpp"
#include "store/sqlite/schedule_table.hpp"
#include "wamp/messages/serializer.hpp"

namespace spillway::store::sqlite {
namespace {

constexpr std::uint64_t kMebibyte = std::uint64_t{1} << 20;
constexpr std::uint64_t kBytesPerTransaction = 2 * kMebibyte;
constexpr std::uint64_t kRowBytes = 32;  // of an event or schedule, besides its contents
constexpr std::uint64_t kMaxLogBytes = 16 * kMebibyte;
constexpr std::uint64_t kIndexBytesPerEvent = 8;  // at most, besides its topic
constexpr std::chrono::seconds kProgressInterval{2};

std::uint64_t mebibytes(std::uint64_t bytes) { return (bytes + kMebibyte - 1) / kMebibyte; }

std::uint64_t bytes_of_file(Database& database) {
  return database.count("PRAGMA page_count") * database.count("PRAGMA page_size");
}

// Events take about as much room as they free. The rest is for the index if no two topics are
// alike, for the schedules' pages, which may all split, and for the log.
std::uint64_t room_needed(Database& database) {
  const std::uint64_t file = bytes_of_file(database);
  return file / 8 + std::min(2 * file, kMaxLogBytes) + kMebibyte / 4 +
         database.count("SELECT sum(length(CAST(topic AS BLOB)) + ?) FROM events",
                        kIndexBytesPerEvent) +
         std::min(ScheduleTable::weigh_all(database),
                  database.count("SELECT count(*) * 4096 FROM schedules"));
}

std::optional<EventView> version_1_event_in(const Rows& row) {
  if (row.count(6) >= wamp::kSerializers.size()) return std::nullopt;
  return EventView{PublicationId{row.count(1)},
                   row.time(2),
                   row.bytes(4),
                   row.bytes(5),
                   {wamp::kSerializers[row.count(6)], row.bytes(7), row.bytes(8)}};
}

Rows version_1_events(Database& database, const StreamHead& head, Sequence first) {
  return database.query("SELECT * FROM events WHERE position BETWEEN ? AND ? ORDER BY position",
                        head.position(first), head.position(kMaxId));
}

class Migration {
 public:
  explicit Migration(Database& database) : database_(database), file_(database.file_name()) {}

  void run() {
    const std::vector<std::string> streams = StreamHead::names(database_);
    for (const std::string& stream : streams) {
      const StreamHead head = StreamHead::load(database_, stream);
      Rows left = version_1_events(database_, head, 0);
      const Sequence next =
          left.next() ? left.count(0) & StreamHead::kSequenceMask : head.retained.last + 1;
      total_ += head.retained.last + 1 - head.retained.first;
      moved_ += next - head.retained.first;
    }
    log_progress();
    for (const std::string& stream : streams) repeat([&] { return move_events(stream); });
    repeat([&] { return seal_schedules(); });
    repeat([&] {
      database_.run("UPDATE totals SET schedule_weight = ?", ScheduleTable::weigh_all(database_));
      database_.run_script("DROP TABLE events");
      return false;
    });
    spdlog::info("upgraded {} to format version 2", file_);
  }

 private:
  template <class Step>
  void repeat(Step step) {
    for (bool more = true; more;) {
      database_.run("BEGIN IMMEDIATE");
      more = step();
      if (const auto size = database_.needed_size()) database_.grow_to(*size);
      database_.run("COMMIT");
      database_.checkpoint_for_reuse();
      if (std::chrono::steady_clock::now() >= next_log_) log_progress();
    }
  }

  void log_progress() {
    spdlog::info("upgrading {}: {} of {} events are converted ({}%)", file_, moved_, total_,
                 total_ == 0 ? 100 : 100 * moved_ / total_);
    next_log_ = std::chrono::steady_clock::now() + kProgressInterval;
  }

  bool move_events(const std::string& stream) {
    StreamHead head = StreamHead::load(database_, stream);
    BatchWriter batch;
    std::uint64_t last = 0;
    std::uint64_t bytes = 0;
    for (Rows rows = version_1_events(database_, head, 0);
         bytes < kBytesPerTransaction && rows.next(); ++moved_) {
      last = rows.count(0);
      // One that cannot be read is left out, and so reads as corrupt.
      const auto event = version_1_event_in(rows);
      if (event) batch.add(database_, last, *event);
      bytes += kRowBytes + (event ? event->size() : 0);
    }
    if (bytes == 0) return false;
    batch.flush(database_);
    if (database_.run("DELETE FROM events WHERE position BETWEEN ? AND ?", head.position(0),
                      last) == 0) {
      throw DatabaseError("it is damaged: its events are out of order");
    }
    const Sequence stored = last & StreamHead::kSequenceMask;
    while (extend_index(database_, head, stored) && has_unindexed_block(head, stored)) continue;
    prune_index(database_, head, kBytesPerTransaction);
    head.save(database_, stream);
    return bytes >= kBytesPerTransaction;
  }

  bool seal_schedules() {
    std::vector<std::pair<std::uint64_t, std::uint64_t>> checksums;  // by revision
    std::uint64_t bytes = 0;
    for (Rows rows = database_.query(
             "SELECT * FROM schedules WHERE revision > ? AND checksum IS NULL ORDER BY revision",
             sealed_revision_);
         bytes < kBytesPerTransaction && rows.next();) {
      sealed_revision_ = rows.count(0);
      checksums.emplace_back(sealed_revision_, ScheduleTable::checksum_in(rows));
      bytes += kRowBytes + rows.bytes(5).size() + rows.bytes(7).size() + rows.bytes(8).size();
    }
    for (const auto& [revision, checksum] : checksums)
      database_.run("UPDATE schedules SET checksum = ? WHERE revision = ?", checksum, revision);
    return bytes >= kBytesPerTransaction;
  }

  Database& database_;
  const std::string file_;
  std::uint64_t total_ = 0;
  std::uint64_t moved_ = 0;
  std::uint64_t sealed_revision_ = 0;
  std::chrono::steady_clock::time_point next_log_;
};

}  // namespace

void check_before_migration(Database& database) {
  const std::string file = database.file_name();
  spdlog::info("upgrading {} from format version 1 to 2: checking its {} MiB first", file,
               mebibytes(bytes_of_file(database)));
  database.check_structure();
  const std::uint64_t spare =
      database.count("PRAGMA freelist_count") * database.count("PRAGMA page_size");
  const std::uint64_t room = room_needed(database);
  const std::uint64_t needed = room - std::min(spare, room - std::min(room, kMaxLogBytes));
  const std::uint64_t available = std::filesystem::space(file).available;
  if (available >= needed) return;
  throw DatabaseError(
      fmt::format("upgrading it to format version 2 needs {} MiB of free disk space, and there "
                  "are {}. It is unchanged, so the earlier release can still open it",
                  mebibytes(needed), available / kMebibyte));
}

void begin_migration(Database& database) {
  std::vector<std::pair<std::string, StreamHead>> streams;
  for (Rows rows = database.query("SELECT * FROM streams"); rows.next();) {
    streams.emplace_back(rows.bytes(1),
                         StreamHead{rows.count(0), {rows.count(2), rows.count(3)}, rows.count(4)});
  }
  for (const auto& [name, head] : streams) head.save(database, name);
  std::vector<QueueRow> queues;
  for (Rows rows = database.query("SELECT * FROM queues"); rows.next();)
    queues.push_back(QueueRow::in(rows));
  for (const QueueRow& queue : queues) queue.save(database);
}

bool is_migrating(Database& database) {
  return database.scalar("SELECT 1 FROM sqlite_schema WHERE name = 'events'").has_value();
}

void finish_migration(Database& database) { Migration(database).run(); }

std::vector<Event> read_version_1(Database& database, const std::string& stream, Sequence first,
                                  BatchLimit limit) {
  const StreamHead head{database.count("SELECT id FROM streams WHERE name = ?", stream)};
  std::vector<Event> events;
  Rows rows = version_1_events(database, head, first);
  for (std::size_t bytes = 0; events.size() < limit.count && bytes < limit.bytes && rows.next();) {
    const Sequence sequence = rows.count(0) & StreamHead::kSequenceMask;
    const auto event = version_1_event_in(rows);
    events.push_back(event ? event->copy(sequence)
                           : Event{.sequence = sequence, .is_corrupt = true});
    bytes += events.back().size();
  }
  return events;
}

}  // namespace spillway::store::sqlite
