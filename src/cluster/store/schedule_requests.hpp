// Implements the Store's schedule requests, with log entries. Owned by the realm's thread.
#pragma once

#include "cluster/store/store_core.hpp"

namespace spillway::cluster::jetstore {

class ScheduleRequests {
 public:
  explicit ScheduleRequests(StoreCore& core) : core_(core) {}

  void put(Schedule schedule, std::optional<std::string> only_if_topic, Time now,
           Callback<ScheduleResult> callback);
  void find(const ScheduleName& name, Callback<std::optional<Schedule>> callback);
  void list(std::size_t count, Callback<std::vector<Schedule>> callback);
  void cancel(const ScheduleName& name, Callback<bool> callback);
  void take_due(std::vector<PublicationId> fired, BatchLimit limit, Time now,
                const Callback<DueSchedules>& callback);
  // Only the leader's clock decides what is due, so only its jumps count.
  void shift(Time::duration jump, Done done);

  // On the leader, reports a schedule that is due sooner than the last reported time.
  void notify_observer();
  // The schedules have been rolled back, so the next due time must be reported again.
  void on_log_rewound() { reported_.reset(); }

 private:
  std::optional<Time> next() const;

  StoreCore& core_;
  std::optional<Time> reported_;
};

}  // namespace spillway::cluster::jetstore
