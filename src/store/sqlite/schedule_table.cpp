#include "store/sqlite/schedule_table.hpp"

#include <utility>

#include "base/log.hpp"
#include "store/sqlite/events/encoding.hpp"
#include "wamp/messages/serializer.hpp"

namespace spillway::store::sqlite {
namespace {

// The query must have the key, the topic, and the payload's length, which does not read the
// payload.
std::uint64_t total_weight(Rows rows) {
  std::uint64_t weight = 0;
  while (rows.next())
    weight += kScheduleOverhead + rows.bytes(0).size() + rows.bytes(1).size() + rows.count(2);
  return weight;
}

// A schedule's checksum is the exclusive or of these two. So the second can be exchanged without
// reading the payload, and without making a corrupt schedule pass.
std::uint64_t content_checksum(std::uint64_t id, std::string_view topic, std::uint64_t serializer,
                               std::string_view args, std::string_view kwargs) {
  return checksum_of_numbers(checksum_of(topic, checksum_of(args, checksum_of(kwargs))), id,
                             serializer);
}
std::uint64_t timing_checksum(std::string_view key, std::uint64_t stage, Time due) {
  return checksum_of_numbers(checksum_of(key), stage, due.time_since_epoch().count());
}

}  // namespace

Schedule ScheduleTable::schedule_in(const Rows& row) {
  return {.id = PublicationId{row.count(1)},
          .revision = row.count(0),
          .key = row.is_null(2) ? std::nullopt : std::optional(std::string(row.bytes(2))),
          .due = row.time(4),
          .is_delay = row.count(3) == number(Stage::delayed),
          .topic = std::string(row.bytes(5))};
}

std::uint64_t ScheduleTable::checksum_in(const Rows& row) {
  return content_checksum(row.count(1), row.bytes(5), row.count(6), row.bytes(7), row.bytes(8)) ^
         timing_checksum(row.bytes(2), row.count(3), row.time(4));
}

std::uint64_t ScheduleTable::weigh_all(Database& database) {
  return total_weight(database.query(
      "SELECT key, topic, length(args) + length(kwargs) FROM schedules WHERE state != ?",
      Stage::taken));
}

void ScheduleTable::recover() {
  weight_ = committed_weight_ = database_.count("SELECT schedule_weight FROM totals");
}

void ScheduleTable::before_commit() {
  if (weight_ != committed_weight_) database_.run("UPDATE totals SET schedule_weight = ?", weight_);
}

std::uint64_t ScheduleTable::stored_weight(PublicationId id) {
  return total_weight(database_.query(
      "SELECT key, topic, length(args) + length(kwargs) FROM schedules WHERE id = ?", id));
}

ScheduleTable::Taken ScheduleTable::take_due(const std::vector<PublicationId>& fired,
                                             BatchLimit limit, Time now) {
  if (std::exchange(needs_reindex_, false)) database_.run_script("REINDEX schedules");
  try {
    for (const PublicationId id : fired) {
      database_.run("DELETE FROM schedules WHERE id = ? AND state = ?", id, Stage::taken);
    }
    Taken taken;
    load_taken(limit, taken);
    if (taken.due.schedules.empty() && take_earliest(limit.count, now)) load_taken(limit, taken);
    taken.due.next = first_due();
    return taken;
  } catch (const DatabaseError& error) {
    // A row that no longer agrees with its indexes cannot be changed, and would hold up all others.
    needs_reindex_ = error.cause() == DatabaseError::Cause::damage;
    throw;
  }
}

bool ScheduleTable::sweep(Time now, std::uint64_t limit) {
  return database_.run(
             "DELETE FROM fired_keys WHERE (key, due) IN "
             "(SELECT key, due FROM fired_keys WHERE time < ? LIMIT ?)",
             Time{now - kFiredWindow}, limit) == limit;
}

Time ScheduleTable::next_expiry() {
  Rows key = database_.query("SELECT time FROM fired_keys ORDER BY time LIMIT 1");
  return key.next() ? key.time(0) + kFiredWindow : Time::max();
}

std::optional<Schedule> ScheduleTable::get(const ScheduleName& name) const {
  Rows row =
      name.id
          ? database_.query(
                "SELECT revision, id, key, state, due, topic FROM schedules WHERE id = ?", name.id)
          : database_.query(
                "SELECT revision, id, key, state, due, topic FROM schedules WHERE key = ?",
                name.key);
  if (!row.next() || row.count(3) == number(Stage::taken)) return std::nullopt;
  return schedule_in(row);
}

std::vector<Schedule> ScheduleTable::list(Stage stage, Time until, std::size_t count) const {
  std::vector<Schedule> schedules;
  Rows rows = database_.query(
      "SELECT revision, id, key, state, due, topic FROM schedules "
      "WHERE state = ? AND due <= ? ORDER BY due, revision LIMIT ?",
      stage, until, count);
  while (rows.next()) schedules.push_back(schedule_in(rows));
  return schedules;
}

std::optional<Failure> ScheduleTable::add(Schedule schedule, Stage stage, bool replaces) {
  const std::uint64_t added = weight_of(schedule);
  const std::uint64_t freed = replaces ? stored_weight(schedule.id) : 0;
  // The limit may have been lowered, so a replacement that is no larger always passes.
  if (added > freed && weight_ + (added - freed) > max_weight_) {
    return Failure{
        fmt::format("a realm's pending schedules may take {} bytes (max_schedules)", max_weight_)};
  }
  if (replaces) erase(schedule.id);
  weight_ += added;
  const wamp::Payload payload = schedule.payload.view();
  const std::uint64_t checksum =
      content_checksum(number(schedule.id), schedule.topic, wamp::index_of(payload.serializer),
                       payload.args, payload.kwargs) ^
      timing_checksum(schedule.key.value_or(""), number(stage), schedule.due);
  database_.run("INSERT INTO schedules VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)", schedule.id,
                schedule.key, stage, schedule.due, schedule.topic, schedule.payload, checksum);
  return std::nullopt;  // any other failure throws, and ends the transaction
}

void ScheduleTable::erase(PublicationId id) {
  release_weight(id);
  database_.run("DELETE FROM schedules WHERE id = ?", id);
}

void ScheduleTable::mark_taken(const Schedule& schedule) {
  release_weight(schedule.id);
  std::uint64_t checksum = timing_checksum("", number(Stage::taken), schedule.due);
  if (Rows row = database_.query(
          "SELECT key, state, due, checksum FROM schedules WHERE revision = ?", schedule.revision);
      row.next()) {
    checksum ^= row.count(3) ^ timing_checksum(row.bytes(0), row.count(1), row.time(2));
  }
  database_.run(
      "UPDATE schedules SET state = ?, due = ?, key = NULL, checksum = ? WHERE revision = ?",
      Stage::taken, schedule.due, checksum, schedule.revision);
}

void ScheduleTable::remember_fired(const std::string& key, Time due, PublicationId id, Time now) {
  database_.run("INSERT OR REPLACE INTO fired_keys VALUES (?, ?, ?, ?)", key, due, id, now);
}

std::optional<PublicationId> ScheduleTable::fired_since(Time since, const std::string& key,
                                                        Time due) const {
  Rows row = database_.query("SELECT id FROM fired_keys WHERE key = ? AND due = ? AND time >= ?",
                             key, due, since);
  return row.next() ? std::optional(PublicationId{row.count(0)}) : std::nullopt;
}

void ScheduleTable::load_taken(BatchLimit limit, Taken& taken) {
  std::vector<Schedule>& schedules = taken.due.schedules;
  std::vector<std::uint64_t> corrupt_revisions;
  std::size_t bytes = 0;
  for (Rows rows = database_.query("SELECT * FROM schedules WHERE state = ? ORDER BY due, revision",
                                   Stage::taken);
       schedules.size() < limit.count && bytes < limit.bytes && rows.next();) {
    if (!is_intact(rows)) {
      corrupt_revisions.push_back(rows.count(0));
      taken.corrupt.push_back(PublicationId{rows.count(1)});
      continue;
    }
    schedules.push_back(schedule_in(rows));
    schedules.back().payload = rows.payload(6);
    bytes += schedules.back().payload.size();
  }
  for (const std::uint64_t revision : corrupt_revisions)
    database_.run("DELETE FROM schedules WHERE revision = ?", revision);
}

}  // namespace spillway::store::sqlite
