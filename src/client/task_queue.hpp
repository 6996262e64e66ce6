// What is to run on a session's thread between its handlers, at once or at a time. Any thread may
// add; the rest is for the session's own.
#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <map>
#include <mutex>

#include "policy/timers.hpp"

namespace spillway::client {

using Task = std::function<void()>;

class TaskQueue {
 public:
  // `wake` hears that the session's thread may be waiting past the time of a new task.
  explicit TaskQueue(std::function<void()> wake) : wake_(std::move(wake)) {}

  // Both are false once the queue is shut.
  bool add(Task task);
  bool add_at(Instant when, Task task);

  bool has_ready() const { return has_ready_; }
  bool has_due() const;
  // Instant::max() while no task waits for its time.
  Instant next_time() const { return next_time_; }

  void make_due_ready();
  // One must be ready.
  Task take_ready();
  // Destroys the tasks that wait for their time. Those that are ready stay.
  void shut();

 private:
  const std::function<void()> wake_;
  std::atomic<bool> has_ready_ = false;
  std::atomic<Instant> next_time_ = Instant::max();

  std::mutex mutex_;  // guards this group, and the changes of the two above
  std::deque<Task> ready_;
  std::multimap<Instant, Task> timed_;
  bool is_shut_ = false;
};

}  // namespace spillway::client
