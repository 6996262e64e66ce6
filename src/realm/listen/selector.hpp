// Who may be offered a seat, and which of them the scheduler picks. It belongs to the realm's
// thread.
#pragma once

#include <memory>
#include <span>
#include <spillway/scheduler.hpp>
#include <vector>

#include "realm/listen/state.hpp"

namespace spillway::realm::listen {

// Whether the listener could own the seat, however busy it is and whatever it has answered.
bool suits(const Listener& listener, const Seat& seat);
// Whether it suits a seat that is another's or nobody's, and has not passed on it.
bool is_yet_to_ask(const Listener& listener, const Seat& seat);

class Selector {
 public:
  explicit Selector(std::shared_ptr<Scheduler> scheduler) : scheduler_(std::move(scheduler)) {}

  void use(std::shared_ptr<Scheduler> scheduler) { scheduler_ = std::move(scheduler); }
  bool has_affinity() const { return scheduler_->has_affinity(); }

  // Who is to be asked next, or null.
  Listener* next_for(const Seat& seat);
  // Who should have a seat that is owned, if not its owner.
  Listener* successor_for(const Seat& seat);

 private:
  void gather(const Seat& seat);
  Listener* ask_scheduler(const Seat& seat);

  std::shared_ptr<Scheduler> scheduler_;
  bool has_failed_ = false;
  // Kept for their capacity.
  std::vector<Listener*> listeners_;
  std::vector<Scheduler::Candidate> candidates_;
};

// What it will own if every offer is accepted.
inline std::size_t prospect(const Listener& listener) {
  return listener.commitments() - listener.leaving;
}

}  // namespace spillway::realm::listen
