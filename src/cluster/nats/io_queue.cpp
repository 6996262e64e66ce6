#include "cluster/nats/io_queue.hpp"

#include <sys/eventfd.h>

#include <algorithm>
#include <system_error>
#include <utility>

#include "base/log.hpp"

namespace spillway::cluster::nats {

IoQueue::IoQueue(std::function<void()> on_events)
    : wake_fd_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)), on_events_(std::move(on_events)) {
  if (wake_fd() < 0) throw std::system_error(errno, std::generic_category(), "eventfd");
}

void IoQueue::wake() const { ::eventfd_write(wake_fd(), 1); }

void IoQueue::push(Command command) {
  if (commands_.empty()) wake();
  command_bytes_ += command.weight();
  if (command.urgency == Urgency::normal) return commands_.push_back(std::move(command));
  // It stays behind the subscriptions that start a connection, since one of them gets its reply.
  const auto overtaken = std::ranges::find_if(commands_, [](const Command& other) {
    return other.kind == Command::Kind::publish && other.urgency == Urgency::normal;
  });
  commands_.insert(overtaken, std::move(command));
}

bool IoQueue::send(Command command, std::uint64_t disconnections) {
  const std::lock_guard lock(mutex_);
  if (!connected_ || disconnections != disconnections_) return false;
  if (command_bytes_ > kMaxBytes) {
    if (!std::exchange(dropping_commands_, true)) {
      spdlog::warn("NATS is {} MiB behind: messages to it are dropped", kMaxBytes >> 20);
    }
    return false;
  }
  if (commands_.empty()) dropping_commands_ = false;
  push(std::move(command));
  return true;
}

void IoQueue::subscribe(SubscriptionNumber number, const std::string& subject) {
  const std::lock_guard lock(mutex_);
  subjects_[number] = subject;
  if (connected_) push({Command::Kind::subscribe, number, subject});
}

void IoQueue::unsubscribe(SubscriptionNumber number) {
  const std::lock_guard lock(mutex_);
  subjects_.erase(number);
  if (connected_) push({Command::Kind::unsubscribe, number});
}

void IoQueue::take_events(std::deque<BusEvent>& into) {
  std::vector<BusEvent> batch;
  {
    const std::lock_guard lock(mutex_);
    batch.swap(events_);
    event_bytes_ = 0;
  }
  std::ranges::move(batch, std::back_inserter(into));
}

void IoQueue::wait_for_events(Duration timeout) {
  std::unique_lock lock(mutex_);
  has_events_.wait_for(lock, timeout, [this] { return !events_.empty(); });
}

void IoQueue::close() {
  const std::lock_guard lock(mutex_);
  on_events_ = nullptr;
  events_.clear();
}

void IoQueue::push_event(BusEvent event) {
  const std::lock_guard lock(mutex_);
  if (!on_events_) return;
  if (const auto* delivery = std::get_if<Delivery>(&event)) {
    if (event_bytes_ > kMaxBytes) return;
    event_bytes_ +=
        sizeof(Command) + static_cast<std::size_t>(natsMsg_GetDataLength(delivery->message.get()));
    if (event_bytes_ > kMaxBytes) {
      spdlog::warn("a realm is {} MiB behind NATS: messages to it are dropped", kMaxBytes >> 20);
    }
  }
  events_.push_back(std::move(event));
  if (events_.size() > 1) return;
  has_events_.notify_one();
  on_events_();
}

void IoQueue::connected(std::size_t max_payload) {
  {
    const std::lock_guard lock(mutex_);
    connected_ = true;
    for (const auto& [number, subject] : subjects_)
      push({Command::Kind::subscribe, number, subject});
  }
  push_event(Connected{max_payload});
}

void IoQueue::disconnected(ClusterError error) {
  std::deque<Command> unsent;
  {
    const std::lock_guard lock(mutex_);
    connected_ = false;
    ++disconnections_;
    unsent.swap(commands_);
    command_bytes_ = 0;
  }
  push_event(std::move(error));
}

std::vector<Command> IoQueue::take_commands(std::size_t bytes) {
  std::vector<Command> batch;
  const std::lock_guard lock(mutex_);
  std::size_t taken = 0;
  for (; !commands_.empty() && taken < bytes; commands_.pop_front()) {
    taken += commands_.front().weight();
    batch.push_back(std::move(commands_.front()));
  }
  command_bytes_ -= taken;
  if (eventfd_t wakeups = 0; commands_.empty()) ::eventfd_read(wake_fd(), &wakeups);
  return batch;
}

}  // namespace spillway::cluster::nats
