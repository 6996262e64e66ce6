#include "store/sqlite/schema.hpp"

#include "base/log.hpp"
#include "store/sqlite/events/stream_head.hpp"
#include "store/sqlite/migration.hpp"

namespace spillway::store::sqlite {
namespace {

constexpr std::int64_t kApplicationId = 0x53504c57;  // "SPLW"

constexpr std::uint64_t kVersion = 2;

// Each version's script changes the tables of the one before. Never change a released script: add
// another. Times are microseconds since 1970.
constexpr const char* kVersion1 = R"sql(
CREATE TABLE clock (skew INTEGER NOT NULL);
INSERT INTO clock VALUES (0);

CREATE TABLE streams (
  id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE,
  first INTEGER NOT NULL, last INTEGER NOT NULL, bytes INTEGER NOT NULL);
CREATE TABLE events (
  position INTEGER PRIMARY KEY, -- stream << 48 | sequence
  publication INTEGER NOT NULL, time INTEGER NOT NULL, size INTEGER NOT NULL,
  topic TEXT NOT NULL, attributes BLOB NOT NULL,
  serializer INTEGER NOT NULL, args BLOB NOT NULL, kwargs BLOB NOT NULL);
CREATE TABLE blocks (
  position INTEGER PRIMARY KEY, -- of the last of 500 events
  earliest INTEGER NOT NULL, latest INTEGER NOT NULL,
  publications BLOB NOT NULL); -- 8 bytes each, the least significant first
CREATE TABLE append_keys (
  stream INTEGER NOT NULL, key TEXT NOT NULL, sequence INTEGER NOT NULL, time INTEGER NOT NULL,
  PRIMARY KEY (stream, key)) WITHOUT ROWID;
CREATE INDEX append_keys_by_time ON append_keys (time);

CREATE TABLE queues (
  id INTEGER PRIMARY KEY, stream TEXT NOT NULL, name TEXT NOT NULL,
  ack_timeout_ms INTEGER NOT NULL, max_attempts INTEGER NOT NULL,
  cursor INTEGER NOT NULL, -- up to here, an event is finished unless it is in `unfinished`
  missed INTEGER NOT NULL,
  UNIQUE (stream, name));
CREATE TABLE unfinished (
  queue INTEGER NOT NULL, sequence INTEGER NOT NULL, attempts INTEGER NOT NULL,
  state INTEGER NOT NULL, -- 0 waiting, 1 leased, 2 dead
  due INTEGER NOT NULL, -- less the skew; 0 for at once, and unless it is waiting
  PRIMARY KEY (queue, sequence)) WITHOUT ROWID;
CREATE INDEX unfinished_by_state ON unfinished (queue, state, due, sequence);

CREATE TABLE schedules (
  revision INTEGER PRIMARY KEY AUTOINCREMENT, id INTEGER NOT NULL UNIQUE, key TEXT,
  state INTEGER NOT NULL, -- 0 at a fixed time, 1 after a delay (due is less the skew), 2 taken
  due INTEGER NOT NULL, topic TEXT NOT NULL,
  serializer INTEGER NOT NULL, args BLOB NOT NULL, kwargs BLOB NOT NULL);
CREATE UNIQUE INDEX schedules_by_key ON schedules (key) WHERE key IS NOT NULL;
CREATE INDEX schedules_by_due ON schedules (state, due);
CREATE TABLE fired_keys (
  key TEXT NOT NULL, due INTEGER NOT NULL, id INTEGER NOT NULL, time INTEGER NOT NULL,
  PRIMARY KEY (key, due)) WITHOUT ROWID;
CREATE INDEX fired_keys_by_time ON fired_keys (time);
)sql";

// The headers in events/ describe the blobs. The table `events` goes once it is converted.
constexpr const char* kVersion2 = R"sql(
DROP TABLE blocks;
CREATE TABLE batches (position INTEGER PRIMARY KEY, events BLOB NOT NULL);
CREATE TABLE block_summaries (position INTEGER PRIMARY KEY, summary BLOB NOT NULL);
CREATE TABLE topic_chunks (
  run INTEGER NOT NULL, last BLOB NOT NULL, entries BLOB NOT NULL, UNIQUE (run, last));
CREATE TABLE totals (schedule_weight INTEGER NOT NULL);
INSERT INTO totals VALUES (0);

ALTER TABLE streams ADD COLUMN levels BLOB;
ALTER TABLE streams ADD COLUMN checksum INTEGER;
ALTER TABLE queues ADD COLUMN topic TEXT;
ALTER TABLE queues ADD COLUMN topic_match INTEGER;
ALTER TABLE queues ADD COLUMN checksum INTEGER;
ALTER TABLE schedules ADD COLUMN checksum INTEGER;
PRAGMA user_version = 2;
)sql";

constexpr const char* kConnectionSettings =
    "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = OFF;"
    "PRAGMA journal_size_limit = 8388608; PRAGMA cache_size = -8192; PRAGMA temp_store = MEMORY";

std::uint64_t checked_version(Database& database) {
  if (database.scalar("PRAGMA application_id") != kApplicationId) {
    if (database.scalar("SELECT count(*) FROM sqlite_schema") == 0) return 0;
    throw DatabaseError("it is not a Spillway database");
  }
  const auto version = database.count("PRAGMA user_version");
  if (version > kVersion) {
    throw DatabaseError(
        fmt::format("it is from a newer release: its format is version {}, and this release "
                    "reads up to version {}",
                    version, kVersion));
  }
  return version;
}

}  // namespace

Database open_database(const std::filesystem::path& path) {
  // A checkpoint on close would merge a log left by a crash into a file that may still be rejected.
  const bool has_log = std::filesystem::exists(path.string() + "-wal");
  Database database(path);
  database.wait_for_locks(kLockTimeout);
  database.checkpoint_on_close(!has_log);
  const std::uint64_t version = checked_version(database);
  if (version == 1) check_before_migration(database);
  if (version == kVersion) StreamHead::check_all(database);
  database.checkpoint_on_close(true);

  // A copy made by VACUUM INTO keeps the first setting, but not the journal mode.
  if (version == 0) database.run_script("PRAGMA auto_vacuum = INCREMENTAL");
  database.run_script(kConnectionSettings);
  if (version == 0) {
    database.run_script(
        fmt::format("BEGIN; {} DROP TABLE events; {} PRAGMA application_id = {}; COMMIT", kVersion1,
                    kVersion2, kApplicationId));
  } else if (version == 1) {
    database.run_script(fmt::format("BEGIN IMMEDIATE; {}", kVersion2));
    begin_migration(database);
    database.run("COMMIT");
  }
  if (is_migrating(database)) finish_migration(database);
  database.wait_for_locks({});
  // A crashed process may have written a commit without syncing it.
  database.checkpoint();
  return database;
}

Database reopen_database(const std::filesystem::path& path) {
  Database database(path, Database::Access::write_existing);
  database.wait_for_locks(kLockTimeout);
  database.run_script(kConnectionSettings);
  database.wait_for_locks({});
  return database;
}

std::uint64_t readable_version(Database& database) {
  const std::uint64_t version = checked_version(database);
  if (version == kVersion && is_migrating(database)) {
    throw DatabaseError("its upgrade is not finished: start the router on it first");
  }
  return version;
}

Time::duration clock_skew(Database& database) {
  return Time::duration{database.scalar("SELECT skew FROM clock").value_or(0)};
}

}  // namespace spillway::store::sqlite
