#include "client/task_queue.hpp"

#include <utility>

namespace spillway::client {

bool TaskQueue::add(Task task) {
  {
    const std::lock_guard lock(mutex_);
    if (is_closed_) return false;
    ready_.push_back(std::move(task));
    if (has_ready_.exchange(true)) return true;
  }
  wake_();
  return true;
}

bool TaskQueue::add_at(Instant when, Task task) {
  {
    const std::lock_guard lock(mutex_);
    if (is_closed_) return false;
    timed_.emplace(when, std::move(task));
    if (when >= next_time_.load()) return true;
    next_time_ = when;
  }
  wake_();
  return true;
}

bool TaskQueue::has_due() const {
  const Instant next = next_time_;
  return next != Instant::max() && next <= std::chrono::steady_clock::now();
}

void TaskQueue::make_due_ready() {
  if (!has_due()) return;
  const std::lock_guard lock(mutex_);
  const auto first_not_due = timed_.upper_bound(std::chrono::steady_clock::now());
  while (timed_.begin() != first_not_due) {
    ready_.push_back(std::move(timed_.extract(timed_.begin()).mapped()));
  }
  has_ready_ = !ready_.empty();
  next_time_ = timed_.empty() ? Instant::max() : timed_.begin()->first;
}

Task TaskQueue::take_ready() {
  const std::lock_guard lock(mutex_);
  Task task = std::move(ready_.front());
  ready_.pop_front();
  has_ready_ = !ready_.empty();
  return task;
}

void TaskQueue::close() {
  std::multimap<Instant, Task> never_due;  // destroyed after the lock is released
  const std::lock_guard lock(mutex_);
  is_closed_ = true;
  never_due.swap(timed_);
  next_time_ = Instant::max();
}

}  // namespace spillway::client
