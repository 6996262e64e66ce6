#include "store/sqlite/queue_row.hpp"

#include "base/log.hpp"
#include "store/sqlite/events/encoding.hpp"

namespace spillway::store::sqlite {
namespace {

constexpr int kFilterColumn = 7;

// It leaves out `missed`, which retention raises without reading the rest.
std::uint64_t queue_checksum(const QueueRow& queue) {
  const auto& filter = queue.settings.filter;
  const std::uint64_t names = checksum_of(queue.name.queue, checksum_of(queue.name.stream));
  return checksum_of_numbers(filter ? checksum_of(filter->topic, names) : names, queue.id,
                             queue.settings.ack_timeout.count(), queue.settings.max_attempts,
                             queue.cursor, filter ? filter->match : wamp::Match::exact);
}

}  // namespace

QueueRow QueueRow::in(const Rows& row) {
  QueueRow queue{row.count(0),
                 {std::string(row.bytes(1)), std::string(row.bytes(2))},
                 {std::chrono::milliseconds{row.integer(3)}, row.count(4)},
                 row.count(5),
                 row.count(6)};
  if (row.columns() > kFilterColumn && !row.is_null(kFilterColumn)) {
    queue.settings.filter = {std::string(row.bytes(kFilterColumn)),
                             static_cast<wamp::Match>(row.count(kFilterColumn + 1))};
  }
  return queue;
}

std::optional<QueueRow> QueueRow::intact_in(const Rows& row) {
  QueueRow queue = in(row);
  if (queue_checksum(queue) != row.count(kFilterColumn + 2)) return std::nullopt;
  return queue;
}

QueueRow QueueRow::checked_in(const Rows& row) {
  if (auto queue = intact_in(row)) return std::move(*queue);
  const QueueName name = in(row).name;
  throw DamagedRecord(
      fmt::format("the record of queue {} of stream {}", quote(name.queue), quote(name.stream)));
}

std::optional<QueueRow> QueueRow::find(Database& database, const QueueName& name) {
  Rows row =
      database.query("SELECT * FROM queues WHERE stream = ? AND name = ?", name.stream, name.queue);
  return row.next() ? std::optional(checked_in(row)) : std::nullopt;
}

void QueueRow::insert(Database& database) {
  const auto& filter = settings.filter;
  database.run("INSERT INTO queues VALUES (NULL, ?, ?, ?, ?, 0, 0, ?, ?, 0)", name.stream,
               name.queue, settings.ack_timeout.count(), settings.max_attempts,
               filter ? std::optional<std::string_view>(filter->topic) : std::nullopt,
               filter ? std::optional(filter->match) : std::nullopt);
  id = database.count("SELECT last_insert_rowid()");
  save(database);
}

void QueueRow::save(Database& database) const {
  database.run("UPDATE queues SET cursor = ?, missed = ?, checksum = ? WHERE id = ?", cursor,
               missed, queue_checksum(*this), id);
}

}  // namespace spillway::store::sqlite
