// One routing thread: its event loop, its connections and sessions, and its hand-offs to other
// workers. The output of a loop turn is flushed at its end, as one write per session and one batch
// per worker. Only loop().post() may be called from another thread.
#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <memory>
#include <unordered_map>
#include <variant>
#include <vector>

#include "base/throttled_log.hpp"
#include "policy/fair_scheduler.hpp"
#include "policy/limits.hpp"
#include "policy/outbox.hpp"
#include "transports/io/event_loop.hpp"
#include "transports/io/input_budget.hpp"
#include "wamp/codec/decoder.hpp"
#include "wamp/messages/frame.hpp"
#include "wamp/messages/messages.hpp"

namespace spillway::router {

class ClientConnection;
class ClientSession;
class Worker;

using Task = std::function<void()>;

// The deliveries, inbound messages and tasks that one worker hands to another, in order.
struct HandoffBatch {
  // One frame for the next `count` of `recipients`.
  struct Delivery {
    FrameRef frame;
    std::size_t count;
  };

  struct Inbound {
    ClientSession* sender;
    wamp::OwnedMessage message;
    std::size_t bytes;  // roughly the memory that it holds
  };

  std::vector<std::variant<Delivery, Inbound, Task>> items;
  std::vector<ClientSession*> recipients;
  std::size_t bytes = 0;  // roughly the memory that it holds
};

// A PUBLISH without options costs little beyond its deliveries, which are counted.
inline bool is_cheap(const wamp::Message& message) {
  const auto* publish = std::get_if<wamp::Publish>(&message);
  return publish != nullptr && publish->options.is_null();
}

// All the workers of one router, and the state that they share.
struct WorkerPool {
  explicit WorkerPool(const policy::Limits& limits) : input_budget(limits.max_input) {}

  transports::InputBudget input_budget;
  std::vector<std::unique_ptr<Worker>> workers;
  std::atomic<std::size_t> bytes_in_transit{0};
};

class Worker {
 public:
  // Takes the next index in `pool`.
  Worker(WorkerPool& pool, std::size_t pool_size, const policy::Limits& limits,
         policy::MemoryBudget& budget, policy::SpillStore* spill);
  ~Worker();

  transports::EventLoop& loop() { return loop_; }
  wamp::Decoder& decoder() { return decoder_; }
  ThrottledLog& refusal_log() { return refusal_log_; }
  policy::OutboxContext& outbox_context() { return outbox_context_; }
  const policy::Limits& limits() const { return limits_; }
  transports::InputBudget& input_budget() { return pool_.input_budget; }

  // Hand-offs to one target keep their order. A task for this worker runs at the end of the turn.
  void hand_off(Worker& target, Task task);
  void hand_off(Worker& target, ClientSession& recipient, const FrameRef& frame);
  void hand_off(Worker& target, ClientSession& sender, wamp::Message message,
                std::size_t encoded_size);

  // Whether too many bytes are in transit between workers. Connections that cause hand-offs must
  // then stop reading, and call wait_for_handoff_drain().
  bool handoff_over_limit() const {
    return pool_.bytes_in_transit.load(std::memory_order_relaxed) > kMaxBytesInTransit;
  }
  void wait_for_handoff_drain(ClientConnection& connection);

  ClientConnection& adopt(std::unique_ptr<ClientConnection> connection);
  ClientSession& adopt(std::unique_ptr<ClientSession> session);
  // These destroy the object at the end of the turn.
  void retire(ClientConnection& connection);
  void retire(ClientSession& session);
  void for_each_connection(const std::function<void(ClientConnection&)>& visit);

  void schedule_flush(ClientSession& session);
  // Returns a function that schedules the session's flush from any thread, if it still exists.
  std::function<void()> flush_waker(ClientSession& session);

  // A long turn is flushed early, between two messages, to bound its memory.
  void count_delivery(std::size_t pending_bytes) {
    flush_early_ =
        flush_early_ || pending_bytes >= kMaxPendingBytes || ++deliveries_ >= kMaxPendingDeliveries;
  }

  // A client's messages are handled in slices of time: see FairScheduler.
  void begin_slice();
  // Call it after each message. Returns true if the slice is over.
  bool end_message(bool was_cheap) {
    if (flush_early_) flush();
    return scheduler_.is_slice_over(was_cheap);
  }
  void await_slice(policy::FairScheduler::Client& client);
  bool admit_new(policy::FairScheduler::Client& client);

 private:
  static constexpr std::size_t kMaxBytesInTransit = std::size_t{8} << 20;
  static constexpr std::size_t kMaxPendingBytes = std::size_t{256} << 10;
  static constexpr std::size_t kMaxPendingDeliveries = 250'000;
  static constexpr std::size_t kRefusalsLogged = 100;  // in each period of the log

  struct Inbox;

  HandoffBatch& batch_for(Worker& target, std::size_t bytes);
  void schedule_end_of_turn();
  void end_turn();
  void flush();
  void send(Worker& target, HandoffBatch batch);
  void read_inbox();
  void run(HandoffBatch& batch);
  void resume_paused_connections();

  WorkerPool& pool_;
  const std::size_t index_;
  const policy::Limits& limits_;
  transports::EventLoop loop_;
  policy::FairScheduler scheduler_{loop_.timers()};
  ThrottledLog refusal_log_{loop_.timers(), kRefusalsLogged};
  wamp::Decoder decoder_;
  policy::OutboxContext outbox_context_;
  std::unique_ptr<Inbox> inbox_;
  std::vector<HandoffBatch> outgoing_;  // by the target's index
  std::vector<Task> local_tasks_;
  std::unordered_map<ClientConnection*, std::unique_ptr<ClientConnection>> connections_;
  std::unordered_map<ClientSession*, std::unique_ptr<ClientSession>> sessions_;
  std::vector<ClientSession*> unflushed_;
  std::vector<ClientSession*> flushing_;
  std::vector<ClientSession*> retired_sessions_;
  std::vector<ClientConnection*> retired_connections_;
  std::vector<ClientConnection*> waiting_for_handoff_;
  std::size_t deliveries_ = 0;
  bool flush_early_ = false;
  bool end_of_turn_scheduled_ = false;
  [[no_unique_address]] ThreadChecker thread_checker_;
};

}  // namespace spillway::router
