// The schedule tables of a database. No schedule is kept in memory. Called on the store's thread,
// inside a transaction.
#pragma once

#include <limits>

#include "store/schedule_rules.hpp"
#include "store/sqlite/schema.hpp"

namespace spillway::store::sqlite {

class ScheduleTable final : public ScheduleRules {
 public:
  explicit ScheduleTable(Database& database) : database_(database) {}

  // Reads a row of the schedules table, except for the payload.
  static Schedule schedule_in(const Rows& row);

  // Adds up the weight of the schedules that an earlier process left.
  void recover();
  void after_commit() { committed_weight_ = weight_; }
  void after_rollback() { weight_ = committed_weight_; }
  void set_max_weight(std::uint64_t bytes) { max_weight_ = bytes; }

  Time::duration skew() const override { return clock_skew(database_); }
  DueSchedules take_due(const std::vector<PublicationId>& fired, BatchLimit limit, Time now);
  // Removes up to `limit` expired keys. True if there is more to do.
  bool sweep(Time now, std::uint64_t limit);
  // Time::max() if no key will expire.
  Time next_expiry();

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
  std::uint64_t stored_weight(PublicationId id);

  Database& database_;
  std::uint64_t weight_ = 0;  // of the pending schedules, by weight_of()
  std::uint64_t committed_weight_ = 0;
  std::uint64_t max_weight_ = std::numeric_limits<std::uint64_t>::max();
};

}  // namespace spillway::store::sqlite
