#include "router/inbound_queue.hpp"

#include "router/client_session.hpp"

namespace spillway::router {

InboundQueue::InboundQueue(Worker& worker, bool paused, Task on_empty)
    : worker_(worker), on_empty_(std::move(on_empty)), paused_(paused) {
  schedule();
}

void InboundQueue::push(HandoffBatch::Inbound inbound) {
  bytes_ += inbound.bytes;
  worker_.input_budget().hold(inbound.bytes);
  messages_.push_back(std::move(inbound));
}

void InboundQueue::set_paused(bool paused) {
  paused_ = paused;
  schedule();
}

void InboundQueue::end_with(Task task) {
  last_tasks_.push_back(std::move(task));
  schedule();
}

void InboundQueue::schedule() {
  if (may_run()) worker_.await_slice(*this);
}

void InboundQueue::run_slice() {
  std::size_t handled = 0;
  for (bool is_over = false; !is_over && !messages_.empty() && may_run(); messages_.pop_front()) {
    handled += messages_.front().bytes;
    is_over = messages_.front().sender->pass_to_realm(messages_.front().message.get());
  }
  bytes_ -= handled;
  worker_.input_budget().unhold(handled);
  if (!messages_.empty()) return schedule();

  const std::vector<Task> last_tasks = std::move(last_tasks_);
  std::exchange(on_empty_, {})();
  for (const Task& task : last_tasks) task();
}

}  // namespace spillway::router
