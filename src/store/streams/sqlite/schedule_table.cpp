#include "store/streams/sqlite/schedule_table.hpp"

#include <algorithm>
#include <tuple>

#include "store/streams/sqlite/schema.hpp"

namespace spillway::store::streams::sqlite {
namespace {

enum class Stage : std::uint8_t { fixed = 0, delayed = 1, taken = 2 };

constexpr std::uint64_t kMostForgotten = 20'000;

// From a whole row, without the payload.
Schedule schedule_in(const Rows& row, Time::duration skew) {
  const bool is_delay = row.count(3) == number(Stage::delayed);
  return {.id = PublicationId{row.count(1)},
          .revision = row.count(0),
          .key = row.is_null(2) ? std::nullopt : std::optional(std::string(row.bytes(2))),
          .due = is_delay ? row.time(4) + skew : row.time(4),
          .is_delay = is_delay,
          .topic = std::string(row.bytes(5))};
}

}  // namespace

Scheduled ScheduleTable::put(const Schedule& schedule, const std::optional<std::string>& only_over,
                             Time now) {
  PublicationId id = schedule.id;
  if (schedule.key && !schedule.is_delay) {
    if (Rows fired =
            database_.query("SELECT id FROM fired_keys WHERE key = ? AND due = ? AND time >= ?",
                            schedule.key, schedule.due, Time{now - kFiredWindow});
        fired.next()) {
      return {PublicationId{fired.count(0)}};
    }
  }
  if (const auto pending = schedule.key ? find({.key = schedule.key}) : std::nullopt) {
    if (only_over && pending->topic != *only_over) return {pending->id, pending->topic};
    id = pending->id;
    database_.run("DELETE FROM schedules WHERE id = ?", id);
  }
  database_.run("INSERT INTO schedules VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)", id, schedule.key,
                schedule.is_delay ? Stage::delayed : Stage::fixed,
                schedule.is_delay ? schedule.due - clock_skew(database_) : schedule.due,
                schedule.topic, schedule.payload);
  return {id};
}

std::optional<Schedule> ScheduleTable::find(const ScheduleName& name) {
  const auto skew = clock_skew(database_);
  Rows row =
      name.id
          ? database_.query(
                "SELECT revision, id, key, state, due, topic FROM schedules WHERE id = ?", name.id)
          : database_.query(
                "SELECT revision, id, key, state, due, topic FROM schedules WHERE key = ?",
                name.key);
  if (!row.next() || row.count(3) == number(Stage::taken)) return std::nullopt;
  Schedule schedule = schedule_in(row, skew);
  if (name.key && name.key != schedule.key) return std::nullopt;
  if (name.revision && name.revision != schedule.revision) return std::nullopt;
  return schedule;
}

bool ScheduleTable::cancel(const ScheduleName& name) {
  const auto schedule = find(name);
  return schedule && database_.run("DELETE FROM schedules WHERE id = ?", schedule->id) > 0;
}

std::vector<Schedule> ScheduleTable::earliest(std::size_t count, std::optional<Time> until) {
  const auto skew = clock_skew(database_);
  std::vector<Schedule> schedules;
  for (const Stage state : {Stage::fixed, Stage::delayed}) {
    const Time last =
        until && state == Stage::delayed ? *until - skew : until.value_or(Time::max());
    for (Rows rows = database_.query("SELECT revision, id, key, state, due, topic FROM schedules "
                                     "WHERE state = ? AND due <= ? ORDER BY due, revision LIMIT ?",
                                     state, last, count);
         rows.next();) {
      schedules.push_back(schedule_in(rows, skew));
    }
  }
  std::sort(schedules.begin(), schedules.end(), [](const Schedule& a, const Schedule& b) {
    return std::tie(a.due, a.revision) < std::tie(b.due, b.revision);
  });
  schedules.resize(std::min(count, schedules.size()));
  return schedules;
}

DueSchedules ScheduleTable::take_due(const std::vector<PublicationId>& fired, Portion most,
                                     Time now) {
  for (const PublicationId id : fired) {
    database_.run("DELETE FROM schedules WHERE id = ? AND state = ?", id, Stage::taken);
  }
  DueSchedules due{taken(most)};
  if (due.schedules.empty()) {
    for (const Schedule& schedule : earliest(most.count, now)) take(schedule, now);
    due.schedules = taken(most);
  }
  if (const auto next = earliest(1); !next.empty()) due.next = next.front().due;
  return due;
}

bool ScheduleTable::sweep(Time now) {
  return database_.run(
             "DELETE FROM fired_keys WHERE (key, due) IN "
             "(SELECT key, due FROM fired_keys WHERE time < ? LIMIT ?)",
             Time{now - kFiredWindow}, kMostForgotten) == kMostForgotten;
}

void ScheduleTable::take(const Schedule& schedule, Time now) {
  database_.run("UPDATE schedules SET state = ?, due = ?, key = NULL WHERE revision = ?",
                Stage::taken, schedule.due, schedule.revision);
  if (!schedule.key || schedule.is_delay) return;
  database_.run("INSERT OR REPLACE INTO fired_keys VALUES (?, ?, ?, ?)", schedule.key, schedule.due,
                schedule.id, now);
}

std::vector<Schedule> ScheduleTable::taken(Portion most) {
  std::vector<Schedule> schedules;
  Rows rows = database_.query("SELECT * FROM schedules WHERE state = ? ORDER BY due, revision",
                              Stage::taken);
  for (std::size_t bytes = 0; schedules.size() < most.count && bytes < most.bytes && rows.next();) {
    schedules.push_back(schedule_in(rows, {}));
    schedules.back().payload = rows.payload(6);
    bytes += size_of(schedules.back().payload);
  }
  return schedules;
}

}  // namespace spillway::store::streams::sqlite
