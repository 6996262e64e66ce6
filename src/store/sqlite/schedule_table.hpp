// The schedule tables of a database. No schedule is kept in memory. Called on the store's thread,
// inside a transaction.
#pragma once

#include <limits>

#include "store/schedule_rules.hpp"
#include "store/sqlite/schema.hpp"

namespace spillway::store::sqlite {

class ScheduleTable final : public ScheduleRules {
 public:
  struct Taken {
    DueSchedules due;
    std::vector<PublicationId> corrupt;  // these were removed instead
  };

  explicit ScheduleTable(Database& database) : database_(database) {}

  // Reads a row of the schedules table, except for the payload.
  static Schedule schedule_in(const Rows& row);
  // These two need all of a row's columns.
  static std::uint64_t checksum_in(const Rows& row);
  static bool is_intact(const Rows& row) { return checksum_in(row) == row.count(9); }
  // Adds up the weight of the pending schedules.
  static std::uint64_t weigh_all(Database& database);

  // Takes over the weight that an earlier process left.
  void recover();
  void before_commit();
  void after_commit() { committed_weight_ = weight_; }
  void after_rollback() { weight_ = committed_weight_; }
  void set_max_weight(std::uint64_t bytes) { max_weight_ = bytes; }

  Time::duration skew() const override { return clock_skew(database_); }
  Taken take_due(const std::vector<PublicationId>& fired, BatchLimit limit, Time now);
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
  void load_taken(BatchLimit limit, Taken& taken);
  std::uint64_t stored_weight(PublicationId id);
  void release_weight(PublicationId id) { weight_ -= std::min(weight_, stored_weight(id)); }

  Database& database_;
  std::uint64_t weight_ = 0;  // of the pending schedules, by weight_of()
  std::uint64_t committed_weight_ = 0;
  std::uint64_t max_weight_ = std::numeric_limits<std::uint64_t>::max();
  bool needs_reindex_ = false;
};

}  // namespace spillway::store::sqlite
