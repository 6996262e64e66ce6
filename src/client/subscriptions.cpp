#include "client/subscriptions.hpp"

#include <algorithm>
#include <utility>

namespace spillway::client {

std::shared_ptr<const Subscriptions::Audience> Subscriptions::find(SubscriptionId id) const {
  const auto found = audiences_.find(id);
  return found == audiences_.end() ? nullptr : found->second;
}

void Subscriptions::add(SubscriptionId id, const std::string& topic,
                        std::shared_ptr<Listener> listener) {
  ids_.emplace(listener->handle, id);
  auto& audience = audiences_[id];
  Audience larger = audience ? *audience : Audience{.topic = topic};
  larger.listeners.push_back(std::move(listener));
  audience = std::make_shared<const Audience>(std::move(larger));
}

SubscriptionId Subscriptions::remove(Subscription handle) {
  const SubscriptionId id = ids_.extract(handle).mapped();
  // The handler is destroyed last, when the tables are whole again.
  const auto former = std::move(audiences_.extract(id).mapped());
  Audience smaller{.topic = former->topic};
  for (const auto& listener : former->listeners) {
    listener->removed = listener->handle == handle;
    if (!listener->removed) smaller.listeners.push_back(listener);
  }
  if (!smaller.listeners.empty()) {
    audiences_.emplace(id, std::make_shared<const Audience>(std::move(smaller)));
    return {};
  }
  const auto under_way = under_way_.find(former->topic);
  if (under_way == under_way_.end()) return id;
  auto& kept = under_way->second.kept;
  if (std::ranges::find(kept, id) == kept.end()) kept.push_back(id);
  return {};
}

void Subscriptions::begin_subscribing(const std::string& topic) { ++under_way_[topic].requests; }

std::vector<SubscriptionId> Subscriptions::end_subscribing(const std::string& topic) {
  if (--under_way_.at(topic).requests > 0) return {};
  auto unwanted = std::move(under_way_.extract(topic).mapped().kept);
  std::erase_if(unwanted, [this](SubscriptionId id) { return audiences_.contains(id); });
  return unwanted;
}

}  // namespace spillway::client
