// The store's requests about schedules, as entries of the log. It belongs to the realm's thread.
#pragma once

#include "cluster/store/hub.hpp"

namespace spillway::cluster::jetstore {

class ScheduleDesk {
 public:
  explicit ScheduleDesk(Hub& hub) : hub_(hub) {}

  void put(Schedule schedule, std::optional<std::string> only_over, Time now,
           Answer<Scheduled> answer);
  void find(const ScheduleName& name, Answer<std::optional<Schedule>> answer);
  void list(std::size_t count, Answer<std::vector<Schedule>> answer);
  void cancel(const ScheduleName& name, Answer<bool> answer);
  void take_due(std::vector<PublicationId> fired, Portion most, Time now,
                const Answer<DueSchedules>& answer);
  // Only the leader's clock decides what is due, so only its jumps count.
  void shift(Time::duration jump, Done done);

  // Tells a leader of a schedule that is due sooner than it knew.
  void tell_news();

 private:
  std::optional<Time> next() const;

  Hub& hub_;
  std::optional<Time> told_;
};

}  // namespace spillway::cluster::jetstore
