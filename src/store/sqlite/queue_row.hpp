// A queue's own row, without its items. Called inside a transaction.
#pragma once

#include <optional>
#include <vector>

#include "store/sqlite/database.hpp"

namespace spillway::store::sqlite {

struct QueueRow {
  // Reads all columns of `queues`, of any format version, and checks nothing.
  static QueueRow in(const Rows& row);
  // Nullopt if the row is damaged.
  static std::optional<QueueRow> intact_in(const Rows& row);
  // These two throw DamagedRecord.
  static QueueRow checked_in(const Rows& row);
  static std::optional<QueueRow> find(Database& database, const QueueName& name);

  // Inserts the row, and gives it its id.
  void insert(Database& database);
  void save(Database& database) const;

  std::uint64_t id = 0;
  QueueName name;
  QueueSettings settings;
  Sequence cursor = 0;
  std::uint64_t missed = 0;
};

}  // namespace spillway::store::sqlite
