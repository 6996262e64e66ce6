// Immediate and timed tasks that run on a session's thread between handlers. Any thread may add
// tasks. The other methods are for the session's thread.
#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <map>
#include <mutex>

#include "base/timers.hpp"

namespace spillway::client {

using Task = std::function<void()>;

class TaskQueue {
 public:
  // `wake` is called when the session's thread may be sleeping past a new task's due time.
  explicit TaskQueue(std::function<void()> wake) : wake_(std::move(wake)) {}

  // Both return false once the queue is closed.
  bool add(Task task);
  bool add_at(Instant when, Task task);

  bool has_ready() const { return has_ready_; }
  bool has_due() const;
  // Returns Instant::max() if there is no timed task.
  Instant next_time() const { return next_time_; }

  void make_due_ready();
  // Requires has_ready().
  Task take_ready();
  // Rejects new tasks and destroys the timed ones. Ready tasks stay queued.
  void close();

 private:
  const std::function<void()> wake_;
  std::atomic<bool> has_ready_ = false;
  std::atomic<Instant> next_time_ = Instant::max();

  std::mutex mutex_;  // guards this group, and writes to the two atomics above
  std::deque<Task> ready_;
  std::multimap<Instant, Task> timed_;
  bool is_closed_ = false;
};

}  // namespace spillway::client
