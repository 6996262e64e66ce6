// The procedures under spillway.schedule. It belongs to the realm's thread.
#pragma once

#include "meta/streams/firing.hpp"

namespace spillway::meta::streams {

class ScheduleApi {
 public:
  explicit ScheduleApi(Context& context);

  // Something that this node did not schedule is due then.
  void expect(Time due) { firing_.expect(due); }

 private:
  void publish(const ProcedureCall& call);
  // With `only_over`, it replaces only a schedule of that topic. Meeting another, it checks the
  // caller's right to that one and tries again.
  void put(store::streams::Schedule schedule, std::optional<std::string> only_over,
           SessionId caller, Reply reply);
  void cancel(const ProcedureCall& call);
  void list(const ProcedureCall& call);
  // A schedule is changed only by a session that may publish to its topic. Refuses any other.
  bool check_may_change(SessionId caller, const Reply& reply, const std::string& topic) const;

  Context& context_;
  Firing firing_;
};

}  // namespace spillway::meta::streams
