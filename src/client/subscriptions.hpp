// Which handlers listen to which of a session's subscriptions, and when the router is to be told
// that one is no longer wanted. It belongs to the client's thread.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <spillway/client.hpp>
#include <string>
#include <unordered_map>
#include <vector>

#include "wamp/ids.hpp"

namespace spillway::client {

struct Listener {
  Subscription handle{};
  std::function<void(const Event&)> handler;
  // The position of its SUBSCRIBED. Events that were set aside before that are not its own.
  std::uint64_t since = 0;
  bool removed = false;
  std::function<void(const std::string&)> on_revoked;
};

class Subscriptions {
 public:
  // Replaced and never changed, so that a handler may subscribe and unsubscribe.
  struct Audience {
    std::string topic;
    std::vector<std::shared_ptr<Listener>> listeners;
  };

  // Null for a subscription that was given up.
  std::shared_ptr<const Audience> find(SubscriptionId id) const;

  void add(SubscriptionId id, const std::string& topic, std::shared_ptr<Listener> listener);
  bool contains(Subscription handle) const { return ids_.contains(handle); }
  // Returns the subscription to give up, or zero if it is still needed.
  SubscriptionId remove(Subscription handle);

  // A SUBSCRIBE under way may be answered with a subscription that the session already has, and an
  // UNSUBSCRIBE sent behind it would cut off the new handler. So a topic's subscriptions are kept
  // from the first of these calls to the second, which returns those to give up.
  void begin_subscribing(const std::string& topic);
  std::vector<SubscriptionId> end_subscribing(const std::string& topic);

 private:
  struct UnderWay {
    std::size_t requests = 0;
    std::vector<SubscriptionId> kept;
  };

  std::unordered_map<SubscriptionId, std::shared_ptr<const Audience>> audiences_;
  std::unordered_map<Subscription, SubscriptionId> ids_;
  std::unordered_map<std::string, UnderWay> under_way_;
};

}  // namespace spillway::client
