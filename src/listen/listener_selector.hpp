// Finds the listeners that may be offered an assignment, and has the Scheduler choose one. Owned by
// the realm's thread.
#pragma once

#include <memory>
#include <spillway/scheduler.hpp>
#include <vector>

#include "listen/state.hpp"

namespace spillway::listen {

// Whether the listener could own the assignment, ignoring its load and its earlier rejections.
bool is_eligible(const ProviderListener& listener, const Assignment& assignment);
// Whether the listener is eligible, is not the owner, and has no back-off or "unsupported"
// rejection for this assignment.
bool is_candidate(const ProviderListener& listener, const Assignment& assignment);

class ListenerSelector {
 public:
  explicit ListenerSelector(std::shared_ptr<Scheduler> scheduler)
      : scheduler_(std::move(scheduler)) {}

  void use(std::shared_ptr<Scheduler> scheduler) { scheduler_ = std::move(scheduler); }
  bool has_affinity() const { return scheduler_->has_affinity(); }

  // The listener to get the next offer, or null.
  ProviderListener* next_for(const Assignment& assignment);
  // The listener that an owned assignment should move to, or null if it should stay.
  ProviderListener* successor_for(const Assignment& assignment);

 private:
  void gather(const Assignment& assignment);
  ProviderListener* ask_scheduler(const Assignment& assignment);

  std::shared_ptr<Scheduler> scheduler_;
  bool has_failed_ = false;
  // Scratch space, reused to avoid allocations.
  std::vector<ProviderListener*> listeners_;
  std::vector<Scheduler::Candidate> candidates_;
};

// How many topics the listener will own if every open offer is accepted.
inline std::size_t projected_count(const ProviderListener& listener) {
  return listener.committed_count() - listener.leaving;
}

}  // namespace spillway::listen
