// The queue tables of a database, to which it applies QueueRules. No item is kept in memory. Called
// on the store's thread, inside a transaction.
#pragma once

#include <array>
#include <unordered_map>
#include <unordered_set>

#include "store/sqlite/events/event_log.hpp"
#include "store/sqlite/events/topic_search.hpp"

namespace spillway::store::sqlite {

// How many items a queue has at each stage, by the queue's id. Counting the rows takes long, so it
// is done for a queue's first stats() alone, and the counts are kept up from then on.
using StageCounts = std::unordered_map<std::uint64_t, std::array<std::uint64_t, 3>>;

class StoredQueue;

class QueueTable {
 public:
  struct Stats {
    QueueStats counts;
    // Set if the filter has a long backlog. Its result must then be added to `pending`.
    std::optional<TopicCount> unfinished_count;
  };

  QueueTable(Database& database, EventLog& events) : database_(database), events_(events) {}

  void after_commit() { recovering_.clear(); }
  void after_rollback();
  // Counts what queues with a filter are about to miss, which cannot be told afterwards.
  void before_removal(const std::string& stream, const StreamHead& head, SequenceRange removed);

  std::optional<QueueSettings> open(const QueueName& name, const QueueSettings& settings);
  std::optional<QueueSettings> find(const QueueName& name);
  bool remove(const QueueName& name);
  // Without the damaged ones, which would otherwise keep every other from being listed.
  std::vector<std::string> names(const std::string& stream);
  FetchResult fetch(const QueueName& name, BatchLimit limit, Time now);
  void settle(const QueueName& name, const std::vector<Settlement>& settlements);
  std::optional<Stats> stats(const QueueName& name);
  std::optional<std::vector<Lease>> dead(const QueueName& name, Sequence after, BatchLimit limit);
  bool settle_dead(const QueueName& name, Sequence sequence, bool requeue);

 private:
  std::optional<StoredQueue> load(const QueueName& name);
  std::optional<StoredQueue> load_caught_up(const QueueName& name, const StreamHead& head);

  Database& database_;
  EventLog& events_;
  StageCounts counts_;
  std::unordered_set<std::uint64_t> recovered_;  // the queues without leases of an earlier process
  std::vector<std::uint64_t> recovering_;        // those of them that this transaction added
};

}  // namespace spillway::store::sqlite
