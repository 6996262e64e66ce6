// Reads everything in a realm's database without changing it, for a migration to another back end.
// One thread at a time. Each method throws std::runtime_error if the database is damaged.
#pragma once

#include <filesystem>
#include <map>
#include <memory>

#include "store/queue_rules.hpp"
#include "store/sqlite/database.hpp"

namespace spillway::store {

class DatabaseExporter {
 public:
  struct KeyedEvent {
    Event event;
    std::optional<std::string> key;  // if it has not expired
  };

  struct Queue {
    QueueName name;
    QueueSettings settings;
    Sequence cursor = 0;  // events up to here are finished, unless they are in `unfinished`
    std::uint64_t missed = 0;
    std::map<Sequence, QueueRules::Item> unfinished;
  };
  struct FiredKey {
    std::string key;
    Time due;
    PublicationId id{};
    Time time;
  };

  // No router may be using the file. Returns null if nothing was ever stored in it.
  static std::unique_ptr<DatabaseExporter> open(const std::filesystem::path& path);

  DatabaseExporter(sqlite::Database database, std::uint64_t version);

  std::map<std::string, SequenceRange> streams();
  // A corrupt event is returned as such.
  std::vector<KeyedEvent> events(const std::string& stream, Sequence first, BatchLimit limit);
  // Leased events are returned as due immediately.
  std::vector<Queue> queues();
  // In creation order. A schedule that was taken but has not fired is returned with a fixed time.
  // A corrupt one is logged and left out.
  std::vector<Schedule> schedules();
  std::vector<FiredKey> fired_keys();

 private:
  sqlite::Database database_;
  const bool has_checksums_;  // and all else of format version 2
  Time::duration skew_;
  std::map<std::pair<std::string, Sequence>, std::string> keys_;
};

}  // namespace spillway::store
