// One routing thread: its event loop, its connections, and its hand-offs to the other threads.
// Whatever a loop turn produces is flushed at its end: one write for each connection, and one batch
// for each thread. Only loop().post() may be called from another thread.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <unordered_map>
#include <vector>

#include "policy/limits.hpp"
#include "policy/outbox.hpp"
#include "router/batch.hpp"
#include "transports/event_loop.hpp"
#include "wamp/decoder.hpp"

namespace spillway::router {

class Worker;

// What the workers of one router share.
struct Crew {
  std::vector<std::unique_ptr<Worker>> workers;
  std::atomic<std::size_t> bytes_in_transit{0};
};

class Worker {
 public:
  // Joins the crew as its next member.
  Worker(Crew& crew, std::size_t crew_size, const policy::Limits& limits,
         policy::MemoryBudget& budget, policy::SpillStore* spill);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker();

  transports::EventLoop& loop() { return loop_; }
  wamp::Decoder& decoder() { return decoder_; }
  policy::OutboxContext& outbox_context() { return outbox_context_; }

  // These three keep their order for one target. A task for this worker runs as the turn ends.
  void hand_off(Worker& target, Task task);
  void hand_off(Worker& target, Link& recipient, const FrameRef& frame);
  void hand_off(Worker& target, Seat& seat, wamp::Message message);

  // Whether connections that cause hand-offs must stop reading. They wait with wait_for_crew().
  bool crew_is_behind() const {
    return crew_.bytes_in_transit.load(std::memory_order_relaxed) > kMostInTransit;
  }
  void wait_for_crew(Link& link);

  void adopt(std::unique_ptr<Link> link);
  // Destroys it as the turn ends.
  void retire(Link& link);
  void for_each_link(const std::function<void(Link&)>& visit);

  void schedule_flush(Link& link);
  // A function that schedules the link's flush from any thread, if the link still exists.
  std::function<void()> flush_waker(Link& link);

  // A long turn is flushed early, between two messages, to bound what it holds.
  void count_delivery(std::size_t fresh_bytes) {
    flush_early_ = flush_early_ || fresh_bytes >= kMostFreshBytes || ++deliveries_ >= kMostFresh;
  }
  void between_messages() {
    if (flush_early_) flush();
  }

 private:
  static constexpr std::size_t kMostInTransit = std::size_t{8} << 20;
  static constexpr std::size_t kMostFreshBytes = std::size_t{256} << 10;
  static constexpr std::size_t kMostFresh = 250'000;

  struct Inbox;

  Batch& batch_for(Worker& target, std::size_t bytes);
  void schedule_end_of_turn();
  void end_turn();
  void flush();
  void send(Worker& target, Batch batch);
  void read_inbox();
  void run(Batch& batch);
  void resume_waiting_links();

  Crew& crew_;
  const std::size_t index_;
  transports::EventLoop loop_;
  wamp::Decoder decoder_;
  policy::OutboxContext outbox_context_;
  std::unique_ptr<Inbox> inbox_;
  std::vector<Batch> outgoing_;  // by the target's index
  std::vector<Task> own_tasks_;
  std::unordered_map<Link*, std::unique_ptr<Link>> links_;
  std::vector<Link*> unflushed_;
  std::vector<Link*> flushing_;
  std::vector<Link*> retired_;
  std::vector<Link*> waiting_for_crew_;
  std::size_t deliveries_ = 0;
  bool flush_early_ = false;
  bool end_of_turn_scheduled_ = false;
};

}  // namespace spillway::router
