// The schedules in a database. It belongs to the store's thread, and is called inside a
// transaction. None of them is kept in memory.
#pragma once

#include "store/streams/sqlite/database.hpp"

namespace spillway::store::streams::sqlite {

class ScheduleTable {
 public:
  explicit ScheduleTable(Database& database) : database_(database) {}

  Scheduled put(const Schedule& schedule, const std::optional<std::string>& only_over, Time now);
  std::optional<Schedule> find(const ScheduleName& name);
  bool cancel(const ScheduleName& name);
  // The first pending ones that are due by `until`, without their payloads.
  std::vector<Schedule> earliest(std::size_t count, std::optional<Time> until = {});
  DueSchedules take_due(const std::vector<PublicationId>& fired, Portion most, Time now);
  // True if there is more to do.
  bool sweep(Time now);

 private:
  void take(const Schedule& schedule, Time now);
  std::vector<Schedule> taken(Portion most);

  Database& database_;
};

}  // namespace spillway::store::streams::sqlite
