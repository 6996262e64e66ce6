// Runs long tasks in short slices, so that the realm keeps routing in between. Tasks run from a
// timer, so never inside a request filter or an observer. Owned by the realm's thread.
#pragma once

#include <cstddef>
#include <deque>
#include <functional>

#include "base/timers.hpp"

namespace spillway {

// One unit is a microsecond or two of work: matching one topic, or reviewing one assignment.
using WorkUnits = std::ptrdiff_t;
inline constexpr WorkUnits kSliceBudget = 512;

class SlicedTaskQueue {
 public:
  // Does one step, and subtracts from `budget` if the step cost more than one unit. Returns false
  // when the task is finished.
  using Task = std::function<bool(WorkUnits& budget)>;

  explicit SlicedTaskQueue(Timers& timers) : timer_(timers, [this] { run_slice(); }) {}

  void add(Task task);
  void defer(std::function<void()> task);

 private:
  void run_slice();
  void arm();

  std::deque<Task> tasks_;
  Timer timer_;
};

}  // namespace spillway
