#include "client/subscriptions.hpp"

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

namespace spillway::client {
namespace {

constexpr std::array<std::string_view, 7> kPrivateTopics{
    "spillway.listen.on_offer",  "spillway.listen.on_provider", "spillway.listen.on_revoke",
    "spillway.queue.on_message", "spillway.session.on_gap",     "spillway.session.on_revoked",
    "spillway.stream.on_event"};

}  // namespace

std::shared_ptr<const Subscriptions::HandlerList> Subscriptions::find(SubscriptionId id) const {
  const auto found = handler_lists_.find(id);
  return found == handler_lists_.end() ? nullptr : found->second;
}

void Subscriptions::add(SubscriptionId id, std::shared_ptr<HandlerEntry> subscriber) {
  const std::string& topic = subscriber->topic;
  if (std::ranges::find(kPrivateTopics, topic) != kPrivateTopics.end()) private_ids_.insert(id);
  detached_.erase(subscriber->handle);
  ids_.emplace(subscriber->handle, id);
  auto& list = handler_lists_[id];
  HandlerList larger = list ? *list : HandlerList{.topic = topic};
  larger.handlers.push_back(std::move(subscriber));
  list = std::make_shared<const HandlerList>(std::move(larger));
}

SubscriptionId Subscriptions::remove(Subscription handle) {
  if (detached_.extract(handle)) return {};
  const SubscriptionId id = ids_.extract(handle).mapped();
  // The handler is destroyed last, when the tables are consistent again.
  const auto former = std::move(handler_lists_.extract(id).mapped());
  HandlerList smaller{.topic = former->topic};
  for (const auto& subscriber : former->handlers) {
    subscriber->removed = subscriber->handle == handle;
    if (!subscriber->removed) smaller.handlers.push_back(subscriber);
  }
  if (!smaller.handlers.empty()) {
    handler_lists_.emplace(id, std::make_shared<const HandlerList>(std::move(smaller)));
    return {};
  }
  const auto pending = pending_subscribes_.find(former->topic);
  if (pending == pending_subscribes_.end()) return id;
  auto& kept = pending->second.kept;
  if (std::ranges::find(kept, id) == kept.end()) kept.push_back(id);
  return {};
}

void Subscriptions::detach_all() {
  for (const auto& [id, list] : handler_lists_) {
    for (const auto& subscriber : list->handlers) detached_.emplace(subscriber->handle, subscriber);
  }
  handler_lists_.clear();
  ids_.clear();
  pending_subscribes_.clear();
  private_ids_.clear();
}

void Subscriptions::begin_subscribing(const std::string& topic) {
  ++pending_subscribes_[topic].requests;
}

std::vector<SubscriptionId> Subscriptions::end_subscribing(const std::string& topic) {
  if (--pending_subscribes_.at(topic).requests > 0) return {};
  auto unwanted = std::move(pending_subscribes_.extract(topic).mapped().kept);
  std::erase_if(unwanted, [this](SubscriptionId id) { return handler_lists_.contains(id); });
  return unwanted;
}

}  // namespace spillway::client
