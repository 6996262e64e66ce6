#include "base/sliced_task_queue.hpp"

#include <utility>

namespace spillway {

void SlicedTaskQueue::add(Task task) {
  tasks_.push_back(std::move(task));
  arm();
}

void SlicedTaskQueue::defer(std::function<void()> task) {
  add([task = std::move(task)](WorkUnits& /*budget*/) {
    task();
    return false;
  });
}

// An unfinished task goes to the back of the queue, so that it does not starve the others.
void SlicedTaskQueue::run_slice() {
  for (WorkUnits budget = kSliceBudget; budget > 0 && !tasks_.empty();) {
    Task task = std::move(tasks_.front());
    tasks_.pop_front();
    bool unfinished = true;
    for (; unfinished && budget > 0; --budget) unfinished = task(budget);
    if (unfinished) tasks_.push_back(std::move(task));
  }
  if (!tasks_.empty()) arm();
}

// The delay is not zero, or the next slice could run before the sockets are polled.
void SlicedTaskQueue::arm() {
  if (!timer_.running()) timer_.start(std::chrono::microseconds{1});
}

}  // namespace spillway
