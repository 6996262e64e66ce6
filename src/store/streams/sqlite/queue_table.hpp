// The queues in a database. It belongs to the store's thread, and is called inside a transaction.
#pragma once

#include "store/streams/sqlite/event_log.hpp"

namespace spillway::store::streams::sqlite {

class QueueTable {
 public:
  QueueTable(Database& database, EventLog& events) : database_(database), events_(events) {}

  // Takes back the leases of an earlier run.
  void recover();

  std::optional<QueueSettings> open(const QueueName& name, const QueueSettings& settings);
  bool remove(const QueueName& name);
  std::vector<std::string> names(const std::string& stream);
  Fetched fetch(const QueueName& name, Portion most, Time now);
  void settle(const QueueName& name, const std::vector<Settlement>& settlements);
  std::optional<QueueStats> stats(const QueueName& name);
  std::optional<std::vector<Lease>> dead(const QueueName& name, Sequence after, Portion most);
  bool settle_dead(const QueueName& name, Sequence sequence, bool requeue);

 private:
  struct Queue {
    std::uint64_t id;
    QueueSettings settings;
    Sequence cursor;
    std::uint64_t missed;
  };

  std::optional<Queue> find(const QueueName& name);
  // Counts what retention has taken from the queue, and moves it past that.
  std::optional<Queue> find_caught_up(const QueueName& name);
  void save(const Queue& queue);
  // The events of rows of a sequence and its attempts. It takes their size from `most`.
  std::vector<Lease> load(const std::string& stream, Rows rows, Portion& most);

  Database& database_;
  EventLog& events_;
};

}  // namespace spillway::store::streams::sqlite
