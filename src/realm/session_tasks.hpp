// The requests whose work grows with the realm. They run in slices, in turn with other sessions'.
// A session's later requests wait meanwhile, so its replies keep their order, and it has one such
// task at a time. Owned by the realm's thread.
#pragma once

#include "base/sliced_task_queue.hpp"
#include "realm/session.hpp"

namespace spillway::realm {

class Realm;

class SessionTasks {
 public:
  using Task = SlicedTaskQueue::Task;

  SessionTasks(Realm& realm, Timers& timers) : realm_(realm), queue_(timers) {}

  // Runs the task to its end, unless the session ends first.
  void run(Session& session, Task task);

  // For a task that also waits for something else. The session's requests wait from hold() until
  // release(), and start() runs some steps at once and the others later.
  static void hold(Session& session) { session.awaits_task = true; }
  void release(SessionId id);
  void start(Task task);
  void start_later(Task task) { queue_.add(std::move(task)); }

 private:
  Realm& realm_;
  SlicedTaskQueue queue_;
};

}  // namespace spillway::realm
