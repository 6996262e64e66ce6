// The queue tables of a database, to which it applies QueueRules. No item is kept in memory. Called
// on the store's thread, inside a transaction.
#pragma once

#include <array>
#include <unordered_map>

#include "store/sqlite/event_log.hpp"

namespace spillway::store::sqlite {

// How many items a queue has at each stage, by the queue's id. Counting the rows takes long, so it
// is done for a queue's first stats() alone, and the counts are kept up from then on.
using StageCounts = std::unordered_map<std::uint64_t, std::array<std::uint64_t, 3>>;

class QueueTable {
 public:
  QueueTable(Database& database, EventLog& events) : database_(database), events_(events) {}

  // Releases the leases of an earlier process.
  void recover();
  void after_rollback() { counts_.clear(); }

  std::optional<QueueSettings> open(const QueueName& name, const QueueSettings& settings);
  std::optional<QueueSettings> find(const QueueName& name);
  bool remove(const QueueName& name);
  std::vector<std::string> names(const std::string& stream);
  FetchResult fetch(const QueueName& name, BatchLimit limit, Time now);
  void settle(const QueueName& name, const std::vector<Settlement>& settlements);
  std::optional<QueueStats> stats(const QueueName& name);
  std::optional<std::vector<Lease>> dead(const QueueName& name, Sequence after, BatchLimit limit);
  bool settle_dead(const QueueName& name, Sequence sequence, bool requeue);

 private:
  Database& database_;
  EventLog& events_;
  StageCounts counts_;
};

}  // namespace spillway::store::sqlite
