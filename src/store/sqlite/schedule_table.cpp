#include "store/sqlite/schedule_table.hpp"

namespace spillway::store::sqlite {

Schedule ScheduleTable::schedule_in(const Rows& row) {
  return {.id = PublicationId{row.count(1)},
          .revision = row.count(0),
          .key = row.is_null(2) ? std::nullopt : std::optional(std::string(row.bytes(2))),
          .due = row.time(4),
          .is_delay = row.count(3) == number(Stage::delayed),
          .topic = std::string(row.bytes(5))};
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
  if (replaces) erase(schedule.id);
  database_.run("INSERT INTO schedules VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)", schedule.id,
                schedule.key, stage, schedule.due, schedule.topic, schedule.payload);
  return std::nullopt;  // a failure throws, and ends the transaction
}

void ScheduleTable::erase(PublicationId id) {
  database_.run("DELETE FROM schedules WHERE id = ?", id);
}

void ScheduleTable::mark_taken(const Schedule& schedule) {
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
