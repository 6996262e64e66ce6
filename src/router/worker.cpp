#include "router/worker.hpp"

#include <concurrentqueue/concurrentqueue.h>

#include "router/link.hpp"

namespace spillway::router {
namespace {

constexpr std::size_t kItemBytes = sizeof(decltype(Batch::items)::value_type);
// So that a full inbox cannot keep a thread from its own connections.
constexpr int kBatchesPerTurn = 8;

}  // namespace

// The queue is FIFO for each producer token, and each other worker has one.
struct Worker::Inbox {
  explicit Inbox(std::size_t producers) {
    tokens.reserve(producers);
    while (tokens.size() < producers) tokens.emplace_back(queue);
  }

  moodycamel::ConcurrentQueue<std::unique_ptr<Batch>> queue;
  std::vector<moodycamel::ProducerToken> tokens;
  // The sender that raises it from zero wakes the worker, which reads until it is zero again.
  std::atomic<std::size_t> unread{0};
};

Worker::Worker(Crew& crew, std::size_t crew_size, const policy::Limits& limits,
               policy::MemoryBudget& budget, policy::SpillStore* spill)
    : crew_(crew),
      index_(crew.workers.size()),
      decoder_(limits.max_nesting),
      outbox_context_{loop_.timers(), budget, spill},
      inbox_(std::make_unique<Inbox>(crew_size)),
      outgoing_(crew_size) {}

Worker::~Worker() = default;

void Worker::hand_off(Worker& target, Task task) {
  if (&target != this)
    return void(batch_for(target, kItemBytes).items.emplace_back(std::move(task)));
  own_tasks_.push_back(std::move(task));
  schedule_end_of_turn();
}

void Worker::hand_off(Worker& target, Link& recipient, const FrameRef& frame) {
  Batch& batch = batch_for(target, sizeof(FrameRef));
  batch.recipients.push_back(&recipient);
  auto* last = batch.items.empty() ? nullptr : std::get_if<Batch::Delivery>(&batch.items.back());
  if (last != nullptr && last->frame == frame) return void(++last->count);
  batch.items.emplace_back(Batch::Delivery{frame, 1});
  batch.bytes += kItemBytes + frame->size();
}

void Worker::hand_off(Worker& target, Seat& seat, wamp::Message message) {
  wamp::HeldMessage held(std::move(message));
  Batch& batch = batch_for(target, kItemBytes + held.size());
  batch.items.emplace_back(Batch::Inbound{&seat, std::move(held)});
}

void Worker::wait_for_crew(Link& link) { waiting_for_crew_.push_back(&link); }

void Worker::adopt(std::unique_ptr<Link> link) {
  Link* const address = link.get();
  links_.emplace(address, std::move(link));
}

void Worker::retire(Link& link) {
  retired_.push_back(&link);
  schedule_end_of_turn();
}

void Worker::for_each_link(const std::function<void(Link&)>& visit) {
  for (const auto& [address, link] : links_) visit(*link);
}

void Worker::schedule_flush(Link& link) {
  unflushed_.push_back(&link);
  schedule_end_of_turn();
}

std::function<void()> Worker::flush_waker(Link& link) {
  // Should another link have taken the address by then, a needless flush does no harm.
  return [this, link = &link] {
    loop_.post([this, link] {
      if (links_.contains(link)) link->schedule_flush();
    });
  };
}

Batch& Worker::batch_for(Worker& target, std::size_t bytes) {
  Batch& batch = outgoing_[target.index_];
  if (batch.items.empty()) schedule_end_of_turn();
  batch.bytes += bytes;
  flush_early_ = flush_early_ || batch.bytes >= 2 * kMostFreshBytes;
  return batch;
}

void Worker::schedule_end_of_turn() {
  if (!std::exchange(end_of_turn_scheduled_, true)) loop_.post([this] { end_turn(); });
}

void Worker::end_turn() {
  for (const Task& task : std::exchange(own_tasks_, {})) task();
  end_of_turn_scheduled_ = false;
  flush();
  for (Link* link : std::exchange(retired_, {})) {
    std::erase(waiting_for_crew_, link);
    links_.erase(link);
  }
  if (!own_tasks_.empty()) schedule_end_of_turn();
}

void Worker::flush() {
  // A flush may ask for another, which belongs to the next turn.
  flushing_.swap(unflushed_);
  // Clients that keep up go first, and read while the others' backlogs are seen to.
  for (Link*& link : flushing_) {
    if (!link->has_backlog()) std::exchange(link, nullptr)->flush();
  }
  for (Link* link : flushing_) {
    if (link != nullptr) link->flush();
  }
  flushing_.clear();
  for (std::size_t target = 0; target < outgoing_.size(); ++target) {
    if (outgoing_[target].items.empty()) continue;
    send(*crew_.workers[target], std::exchange(outgoing_[target], {}));
  }
  deliveries_ = 0;
  flush_early_ = false;
}

void Worker::send(Worker& target, Batch batch) {
  Inbox& inbox = *target.inbox_;
  crew_.bytes_in_transit += batch.bytes;
  if (!inbox.queue.enqueue(inbox.tokens[index_], std::make_unique<Batch>(std::move(batch)))) {
    throw std::bad_alloc();
  }
  if (inbox.unread++ == 0) target.loop_.post([&target] { target.read_inbox(); });
}

void Worker::read_inbox() {
  std::unique_ptr<Batch> batch;
  for (int turns = 0; turns < kBatchesPerTurn && inbox_->queue.try_dequeue(batch); ++turns) {
    run(*batch);
    const std::size_t before = crew_.bytes_in_transit.fetch_sub(batch->bytes);
    if (before > kMostInTransit / 2 && before - batch->bytes <= kMostInTransit / 2) {
      for (const auto& worker : crew_.workers) {
        worker->loop_.post([&waiter = *worker] { waiter.resume_waiting_links(); });
      }
    }
    if (--inbox_->unread == 0) return;
  }
  loop_.post([this] { read_inbox(); });
}

void Worker::run(Batch& batch) {
  auto recipient = batch.recipients.begin();
  for (auto& item : batch.items) {
    if (auto* delivery = std::get_if<Batch::Delivery>(&item)) {
      for (; delivery->count > 0; --delivery->count) (*recipient++)->deliver(delivery->frame);
    } else if (auto* inbound = std::get_if<Batch::Inbound>(&item)) {
      inbound->seat->receive(inbound->message.get());
    } else {
      std::get<Task>(item)();
    }
    between_messages();
  }
}

void Worker::resume_waiting_links() {
  for (Link* link : std::exchange(waiting_for_crew_, {})) link->on_crew_caught_up();
}

}  // namespace spillway::router
