// The messages that another thread has read for a session, and that the realm cannot take yet: the
// session's slice is over, or the realm has paused it. They count in `max_input`. Owned by the
// realm's thread.
#pragma once

#include <deque>
#include <vector>

#include "router/worker.hpp"

namespace spillway::router {

class InboundQueue final : private policy::FairScheduler::Client {
 public:
  // `on_empty` must destroy the queue.
  InboundQueue(Worker& worker, bool paused, Task on_empty);
  InboundQueue(const InboundQueue&) = delete;
  InboundQueue& operator=(const InboundQueue&) = delete;
  ~InboundQueue() override { worker_.input_budget().unhold(bytes_); }

  void push(HandoffBatch::Inbound inbound);
  void set_paused(bool paused);
  // For the end of the session, which no pause may put off. It runs after the last message.
  void end_with(Task task);

 private:
  bool may_run() const { return !paused_ || !last_tasks_.empty(); }
  void schedule();
  void run_slice() override;

  Worker& worker_;
  Task on_empty_;
  std::deque<HandoffBatch::Inbound> messages_;
  std::vector<Task> last_tasks_;
  std::size_t bytes_ = 0;
  bool paused_;
};

}  // namespace spillway::router
