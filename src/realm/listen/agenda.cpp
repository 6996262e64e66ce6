#include "realm/listen/agenda.hpp"

#include <utility>

namespace spillway::realm::listen {

void Agenda::add(Job job) {
  jobs_.push_back(std::move(job));
  arm();
}

void Agenda::defer(std::function<void()> task) {
  add([task = std::move(task)](Effort& /*budget*/) {
    task();
    return false;
  });
}

// An unfinished job goes to the back, so that a long one holds up no other.
void Agenda::run_slice() {
  for (Effort budget = kSlice; budget > 0 && !jobs_.empty();) {
    Job job = std::move(jobs_.front());
    jobs_.pop_front();
    bool unfinished = true;
    for (; unfinished && budget > 0; --budget) unfinished = job(budget);
    if (unfinished) jobs_.push_back(std::move(job));
  }
  if (!jobs_.empty()) arm();
}

// A timer that was already due could run again before the sockets had their turn.
void Agenda::arm() {
  if (!timer_.running()) timer_.start(std::chrono::microseconds{1});
}

}  // namespace spillway::realm::listen
