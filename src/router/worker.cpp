#include "router/worker.hpp"

#include <concurrentqueue/concurrentqueue.h>

#include "router/client_connection.hpp"
#include "router/client_session.hpp"

namespace spillway::router {
namespace {

constexpr std::size_t kItemBytes = sizeof(decltype(HandoffBatch::items)::value_type);
// Stops a busy inbox from starving the worker's own connections.
constexpr int kBatchesPerTurn = 8;
// What an envelope has beyond this size is options, which take many times as much once decoded.
constexpr std::size_t kPlainEnvelopeBytes = 64;
constexpr std::size_t kDecodedOptionsFactor = 20;

}  // namespace

// The queue is FIFO for each producer token, and each other worker has one.
struct Worker::Inbox {
  explicit Inbox(std::size_t producers) {
    tokens.reserve(producers);
    while (tokens.size() < producers) tokens.emplace_back(queue);
  }

  moodycamel::ConcurrentQueue<std::unique_ptr<HandoffBatch>> queue;
  std::vector<moodycamel::ProducerToken> tokens;
  // The sender that raises it from zero wakes the worker, which reads until it is zero again.
  std::atomic<std::size_t> unread{0};
};

Worker::Worker(WorkerPool& pool, std::size_t pool_size, const policy::Limits& limits,
               policy::MemoryBudget& budget, policy::SpillStore* spill)
    : pool_(pool),
      index_(pool.workers.size()),
      limits_(limits),
      decoder_(limits.max_nesting),
      outbox_context_{loop_.timers(), budget, spill},
      inbox_(std::make_unique<Inbox>(pool_size)),
      outgoing_(pool_size) {}

Worker::~Worker() = default;

void Worker::hand_off(Worker& target, Task task) {
  if (&target != this)
    return void(batch_for(target, kItemBytes).items.emplace_back(std::move(task)));
  local_tasks_.push_back(std::move(task));
  schedule_end_of_turn();
}

void Worker::hand_off(Worker& target, ClientSession& recipient, const FrameRef& frame) {
  HandoffBatch& batch = batch_for(target, sizeof(FrameRef));
  batch.recipients.push_back(&recipient);
  auto* last =
      batch.items.empty() ? nullptr : std::get_if<HandoffBatch::Delivery>(&batch.items.back());
  if (last != nullptr && last->frame == frame) return void(++last->count);
  batch.items.emplace_back(HandoffBatch::Delivery{frame, 1});
  batch.bytes += kItemBytes + frame->size();
}

void Worker::hand_off(Worker& target, ClientSession& sender, wamp::Message message,
                      std::size_t encoded_size) {
  wamp::OwnedMessage owned(std::move(message));
  const std::size_t options =
      encoded_size - std::min(encoded_size, owned.size() + kPlainEnvelopeBytes);
  const std::size_t bytes = kItemBytes + owned.size() + kDecodedOptionsFactor * options;
  batch_for(target, bytes)
      .items.emplace_back(HandoffBatch::Inbound{&sender, std::move(owned), bytes});
}

void Worker::begin_slice() {
  schedule_end_of_turn();
  scheduler_.begin_first_slice();
}

void Worker::await_slice(policy::FairScheduler::Client& client) {
  schedule_end_of_turn();
  scheduler_.enqueue(client);
}

bool Worker::admit_new(policy::FairScheduler::Client& client) {
  schedule_end_of_turn();
  return scheduler_.admit_new(client);
}

void Worker::wait_for_handoff_drain(ClientConnection& connection) {
  waiting_for_handoff_.push_back(&connection);
}

ClientConnection& Worker::adopt(std::unique_ptr<ClientConnection> connection) {
  ClientConnection* const address = connection.get();
  return *(connections_[address] = std::move(connection));
}

ClientSession& Worker::adopt(std::unique_ptr<ClientSession> session) {
  ClientSession* const address = session.get();
  return *(sessions_[address] = std::move(session));
}

void Worker::retire(ClientConnection& connection) {
  retired_connections_.push_back(&connection);
  schedule_end_of_turn();
}

void Worker::retire(ClientSession& session) {
  retired_sessions_.push_back(&session);
  schedule_end_of_turn();
}

void Worker::for_each_connection(const std::function<void(ClientConnection&)>& visit) {
  for (const auto& [address, connection] : connections_) visit(*connection);
}

void Worker::schedule_flush(ClientSession& session) {
  unflushed_.push_back(&session);
  schedule_end_of_turn();
}

std::function<void()> Worker::flush_waker(ClientSession& session) {
  // If another session has reused the address by then, the extra flush is harmless.
  return [this, session = &session] {
    loop_.post([this, session] {
      if (sessions_.contains(session)) session->schedule_flush();
    });
  };
}

HandoffBatch& Worker::batch_for(Worker& target, std::size_t bytes) {
  thread_checker_.check();
  HandoffBatch& batch = outgoing_[target.index_];
  if (batch.items.empty()) schedule_end_of_turn();
  batch.bytes += bytes;
  flush_early_ = flush_early_ || batch.bytes >= 2 * kMaxPendingBytes;
  return batch;
}

void Worker::schedule_end_of_turn() {
  thread_checker_.check();
  if (!std::exchange(end_of_turn_scheduled_, true)) loop_.post([this] { end_turn(); });
}

void Worker::end_turn() {
  scheduler_.end_turn();
  for (const Task& task : std::exchange(local_tasks_, {})) task();
  end_of_turn_scheduled_ = false;
  flush();
  for (ClientSession* session : std::exchange(retired_sessions_, {})) sessions_.erase(session);
  for (ClientConnection* connection : std::exchange(retired_connections_, {})) {
    std::erase(waiting_for_handoff_, connection);
    connections_.erase(connection);
  }
  if (!local_tasks_.empty() || scheduler_.has_queued()) schedule_end_of_turn();
}

void Worker::flush() {
  // A flush may schedule another, which runs in the next turn.
  flushing_.swap(unflushed_);
  // Flush clients without a backlog first, so that they can read while the backlogs are processed.
  for (ClientSession*& session : flushing_) {
    if (!session->has_backlog()) std::exchange(session, nullptr)->flush();
  }
  for (ClientSession* session : flushing_) {
    if (session != nullptr) session->flush();
  }
  flushing_.clear();
  for (std::size_t target = 0; target < outgoing_.size(); ++target) {
    if (outgoing_[target].items.empty()) continue;
    send(*pool_.workers[target], std::exchange(outgoing_[target], {}));
  }
  deliveries_ = 0;
  flush_early_ = false;
  scheduler_.note_costly_work();
}

void Worker::send(Worker& target, HandoffBatch batch) {
  Inbox& inbox = *target.inbox_;
  pool_.bytes_in_transit += batch.bytes;
  if (!inbox.queue.enqueue(inbox.tokens[index_],
                           std::make_unique<HandoffBatch>(std::move(batch)))) {
    throw std::bad_alloc();
  }
  if (inbox.unread++ == 0) target.loop_.post([&target] { target.read_inbox(); });
}

void Worker::read_inbox() {
  std::unique_ptr<HandoffBatch> batch;
  for (int turns = 0; turns < kBatchesPerTurn && inbox_->queue.try_dequeue(batch); ++turns) {
    run(*batch);
    const std::size_t before = pool_.bytes_in_transit.fetch_sub(batch->bytes);
    if (before > kMaxBytesInTransit / 2 && before - batch->bytes <= kMaxBytesInTransit / 2) {
      for (const auto& worker : pool_.workers) {
        worker->loop_.post([&waiter = *worker] { waiter.resume_paused_connections(); });
      }
    }
    if (--inbox_->unread == 0) return;
  }
  loop_.post([this] { read_inbox(); });
}

void Worker::run(HandoffBatch& batch) {
  auto recipient = batch.recipients.begin();
  const ClientSession* sender = nullptr;
  bool is_slice_over = false;
  for (auto& item : batch.items) {
    if (auto* delivery = std::get_if<HandoffBatch::Delivery>(&item)) {
      for (; delivery->count > 0; --delivery->count) (*recipient++)->deliver(delivery->frame);
    } else if (auto* inbound = std::get_if<HandoffBatch::Inbound>(&item)) {
      if (std::exchange(sender, inbound->sender) != inbound->sender) {
        begin_slice();
        is_slice_over = false;
      }
      is_slice_over = inbound->sender->receive_handed_off(*inbound, is_slice_over);
    } else {
      std::get<Task>(item)();
    }
    if (flush_early_) flush();
  }
}

void Worker::resume_paused_connections() {
  for (ClientConnection* connection : std::exchange(waiting_for_handoff_, {}))
    connection->on_handoff_drained();
}

}  // namespace spillway::router
