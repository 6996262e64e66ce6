#include "cluster/nats/mailbox.hpp"

#include <sys/eventfd.h>

#include <system_error>
#include <utility>

#include "policy/log.hpp"

namespace spillway::cluster::nats {

Mailbox::Mailbox(std::function<void()> on_news)
    : doorbell_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)), on_news_(std::move(on_news)) {
  if (doorbell() < 0) throw std::system_error(errno, std::generic_category(), "eventfd");
}

void Mailbox::ring() const { ::eventfd_write(doorbell(), 1); }

void Mailbox::push(Order order) {
  if (orders_.empty()) ring();
  order_bytes_ += order.weight();
  orders_.push_back(std::move(order));
}

bool Mailbox::send(Order order) {
  const std::lock_guard lock(mutex_);
  if (!connected_) return false;
  if (order_bytes_ > kMostBytes) {
    if (!std::exchange(dropping_orders_, true)) {
      spdlog::warn("NATS is {} MiB behind: messages to it are dropped", kMostBytes >> 20);
    }
    return false;
  }
  if (orders_.empty()) dropping_orders_ = false;
  push(std::move(order));
  return true;
}

void Mailbox::subscribe(SubscriptionNumber number, const std::string& subject) {
  const std::lock_guard lock(mutex_);
  subjects_[number] = subject;
  if (connected_) push({Order::Kind::subscribe, number, subject});
}

void Mailbox::unsubscribe(SubscriptionNumber number) {
  const std::lock_guard lock(mutex_);
  subjects_.erase(number);
  if (connected_) push({Order::Kind::unsubscribe, number});
}

void Mailbox::take_news(std::deque<News>& into) {
  std::vector<News> batch;
  {
    const std::lock_guard lock(mutex_);
    batch.swap(news_);
    news_bytes_ = 0;
  }
  std::ranges::move(batch, std::back_inserter(into));
}

void Mailbox::wait_for_news(Duration longest) {
  std::unique_lock lock(mutex_);
  told_.wait_for(lock, longest, [this] { return !news_.empty(); });
}

void Mailbox::close() {
  const std::lock_guard lock(mutex_);
  on_news_ = nullptr;
  news_.clear();
}

void Mailbox::tell(News news) {
  const std::lock_guard lock(mutex_);
  if (!on_news_) return;
  if (const auto* delivery = std::get_if<Delivery>(&news)) {
    if (news_bytes_ > kMostBytes) return;
    news_bytes_ +=
        sizeof(Order) + static_cast<std::size_t>(natsMsg_GetDataLength(delivery->message.get()));
    if (news_bytes_ > kMostBytes) {
      spdlog::warn("a realm is {} MiB behind NATS: messages to it are dropped", kMostBytes >> 20);
    }
  }
  news_.push_back(std::move(news));
  if (news_.size() > 1) return;
  told_.notify_one();
  on_news_();
}

void Mailbox::connected(std::size_t max_payload) {
  {
    const std::lock_guard lock(mutex_);
    connected_ = true;
    for (const auto& [number, subject] : subjects_) push({Order::Kind::subscribe, number, subject});
  }
  tell(Connected{max_payload});
}

void Mailbox::disconnected(Trouble trouble) {
  std::deque<Order> unsent;
  {
    const std::lock_guard lock(mutex_);
    connected_ = false;
    unsent.swap(orders_);
    order_bytes_ = 0;
  }
  tell(std::move(trouble));
}

std::vector<Order> Mailbox::take_orders(std::size_t bytes) {
  std::vector<Order> batch;
  const std::lock_guard lock(mutex_);
  std::size_t taken = 0;
  for (; !orders_.empty() && taken < bytes; orders_.pop_front()) {
    taken += orders_.front().weight();
    batch.push_back(std::move(orders_.front()));
  }
  order_bytes_ -= taken;
  if (eventfd_t rings = 0; orders_.empty()) ::eventfd_read(doorbell(), &rings);
  return batch;
}

}  // namespace spillway::cluster::nats
