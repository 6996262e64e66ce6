#include "store/sqlite/schedule_table.hpp"

#include "base/log.hpp"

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

}  // namespace

Schedule ScheduleTable::schedule_in(const Rows& row) {
  return {.id = PublicationId{row.count(1)},
          .revision = row.count(0),
          .key = row.is_null(2) ? std::nullopt : std::optional(std::string(row.bytes(2))),
          .due = row.time(4),
          .is_delay = row.count(3) == number(Stage::delayed),
          .topic = std::string(row.bytes(5))};
}

void ScheduleTable::recover() {
  weight_ = total_weight(database_.query(
      "SELECT key, topic, length(args) + length(kwargs) FROM schedules WHERE state != ?",
      Stage::taken));
}

std::uint64_t ScheduleTable::stored_weight(PublicationId id) {
  return total_weight(database_.query(
      "SELECT key, topic, length(args) + length(kwargs) FROM schedules WHERE id = ?", id));
}

DueSchedules ScheduleTable::take_due(const std::vector<PublicationId>& fired, BatchLimit limit,
                                     Time now) {
  for (const PublicationId id : fired) {
    database_.run("DELETE FROM schedules WHERE id = ? AND state = ?", id, Stage::taken);
  }
  std::vector<Schedule> due = taken(limit);
  if (due.empty() && take_earliest(limit.count, now)) due = taken(limit);
  return {std::move(due), first_due()};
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
  database_.run("INSERT INTO schedules VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)", schedule.id,
                schedule.key, stage, schedule.due, schedule.topic, schedule.payload);
  return std::nullopt;  // any other failure throws, and ends the transaction
}

void ScheduleTable::erase(PublicationId id) {
  weight_ -= stored_weight(id);
  database_.run("DELETE FROM schedules WHERE id = ?", id);
}

void ScheduleTable::mark_taken(const Schedule& schedule) {
  weight_ -= stored_weight(schedule.id);
  database_.run("UPDATE schedules SET state = ?, due = ?, key = NULL WHERE revision = ?",
                Stage::taken, schedule.due, schedule.revision);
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

std::vector<Schedule> ScheduleTable::taken(BatchLimit limit) {
  std::vector<Schedule> schedules;
  Rows rows = database_.query("SELECT * FROM schedules WHERE state = ? ORDER BY due, revision",
                              Stage::taken);
  for (std::size_t bytes = 0;
       schedules.size() < limit.count && bytes < limit.bytes && rows.next();) {
    schedules.push_back(schedule_in(rows));
    schedules.back().payload = rows.payload(6);
    bytes += schedules.back().payload.size();
  }
  return schedules;
}

}  // namespace spillway::store::sqlite
