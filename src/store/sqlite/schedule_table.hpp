// The schedule tables of a database. No schedule is kept in memory. Called on the store's thread,
// inside a transaction.
#pragma once

#include "store/schedule_rules.hpp"
#include "store/sqlite/schema.hpp"

namespace spillway::store::sqlite {

class ScheduleTable final : public ScheduleRules {
 public:
  explicit ScheduleTable(Database& database) : database_(database) {}

  // Reads a row of the schedules table, except for the payload.
  static Schedule schedule_in(const Rows& row);

  Time::duration skew() const override { return clock_skew(database_); }
  DueSchedules take_due(const std::vector<PublicationId>& fired, BatchLimit limit, Time now);
  // Removes up to `limit` expired keys. True if there is more to do.
  bool sweep(Time now, std::uint64_t limit);

 private:
  std::optional<Schedule> get(const ScheduleName& name) const override;
  std::vector<Schedule> list(Stage stage, Time until, std::size_t count) const override;
  std::optional<Failure> add(Schedule schedule, Stage stage, bool replaces) override;
  void erase(PublicationId id) override;
  void mark_taken(const Schedule& schedule) override;
  void remember_fired(const std::string& key, Time due, PublicationId id, Time now) override;
  std::optional<PublicationId> fired_since(Time since, const std::string& key,
                                           Time due) const override;
  std::vector<Schedule> taken(BatchLimit limit);

  Database& database_;
};

}  // namespace spillway::store::sqlite
