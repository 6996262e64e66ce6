// The spillway.schedule.* procedures. Owned by the realm's thread.
#pragma once

#include "streams/schedules/schedule_dispatcher.hpp"

namespace spillway::streams {

class ScheduleApi {
 public:
  explicit ScheduleApi(Context& context);

  // A schedule that this node did not store is due at that time.
  void expect(Time due) { dispatcher_.expect(due); }

 private:
  void publish(const ProcedureCall& call);
  // With `only_if_topic`, replaces only a schedule for that topic. If the existing one has another
  // topic, checks the caller's right to that topic and tries again.
  void put(store::Schedule schedule, std::optional<std::string> only_if_topic, SessionId caller,
           Reply reply);
  void cancel(const ProcedureCall& call);
  void list(const ProcedureCall& call);
  // Only a session that may publish to a schedule's topic may change it. Sends ERROR to any other.
  bool check_may_change(SessionId caller, const Reply& reply, const std::string& topic) const;

  Context& context_;
  ScheduleDispatcher dispatcher_;
};

}  // namespace spillway::streams
