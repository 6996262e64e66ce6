// Publishes scheduled events when they are due. A schedule is removed from the store only after its
// event is published, and appended if its topic has a stream. Owned by the realm's thread.
#pragma once

#include <set>

#include "streams/context.hpp"

namespace spillway::streams {

class ScheduleDispatcher {
 public:
  explicit ScheduleDispatcher(Context& context);

  // Makes the dispatcher query the store at `due`. Called when a schedule is stored, and at
  // start-up.
  void expect(Time due);

 private:
  void tick();
  void take();
  void fire(const store::DueSchedules& due);
  void fire(const store::Schedule& schedule);
  void finish_batch();

  Context& context_;
  std::optional<Time> next_due_;
  std::uint64_t clock_jumps_ = 0;     // as of the last take_due()
  bool busy_ = false;                 // a request is pending, or awaits a retry
  std::size_t unstored_ = 0;          // pending appends of this batch
  bool failed_ = false;               // one of those appends failed
  std::vector<PublicationId> fired_;  // published, but not yet removed from the store
  std::set<PublicationId> routed_;    // sent to live subscribers, but not yet appended
  Timer timer_;
  Timer retry_;
};

}  // namespace spillway::streams
