// Publishes schedules as they fall due. A schedule leaves the store only after it is published, and
// stored if its topic has a stream. It belongs to the realm's thread.
#pragma once

#include <set>

#include "meta/streams/context.hpp"

namespace spillway::meta::streams {

class Firing {
 public:
  explicit Firing(Context& context);

  // A schedule was stored, or the store was opened, with something due then.
  void expect(Time due);

 private:
  void tick();
  void take();
  void fire(const store::streams::DueSchedules& due);
  void fire(const store::streams::Schedule& schedule);
  void conclude();

  Context& context_;
  std::optional<Time> next_due_;
  std::uint64_t clock_jumps_ = 0;     // when the store was last asked
  bool busy_ = false;                 // with the store, or resting after its failure
  std::size_t unstored_ = 0;          // appends of this batch that are with the store
  bool failed_ = false;               // one of them
  std::vector<PublicationId> fired_;  // and still in the store
  std::set<PublicationId> routed_;    // to live subscribers, but not yet stored
  Timer timer_;
  Timer retry_;
};

}  // namespace spillway::meta::streams
