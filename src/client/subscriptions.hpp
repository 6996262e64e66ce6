// Maps a session's subscriptions to their handlers, and decides when to send UNSUBSCRIBE. Owned by
// the client's thread.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <spillway/client.hpp>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "wamp/messages/ids.hpp"

namespace spillway::client {

struct HandlerEntry {
  Subscription handle{};
  std::function<void(const Event&)> handler;
  // The Inbox position of its SUBSCRIBED. The handler does not get events queued before that.
  std::uint64_t since = 0;
  bool removed = false;
  std::function<void(const std::string&)> on_revoked;
  // What its SUBSCRIBE asked for.
  std::string topic;
  Value options;
  PublicationId last_publication{};
};

class Subscriptions {
 public:
  // Copy-on-write, so that a handler may subscribe and unsubscribe during delivery.
  struct HandlerList {
    std::string topic;
    std::vector<std::shared_ptr<HandlerEntry>> handlers;
  };

  // Returns null if the subscription has no handlers.
  std::shared_ptr<const HandlerList> find(SubscriptionId id) const;

  void add(SubscriptionId id, std::shared_ptr<HandlerEntry> subscriber);
  bool contains(Subscription handle) const {
    return ids_.contains(handle) || detached_.contains(handle);
  }
  // Returns the subscription to unsubscribe from, or zero if it is still needed.
  SubscriptionId remove(Subscription handle);

  // A pending SUBSCRIBE may be answered with a subscription that the session already has, and an
  // UNSUBSCRIBE sent after it would cut off the new handler. So a topic's subscriptions are kept
  // between these two calls, and the second returns those to unsubscribe from.
  void begin_subscribing(const std::string& topic);
  std::vector<SubscriptionId> end_subscribing(const std::string& topic);

  // Whether it is, or was, to a topic on which the router speaks to this session alone.
  bool is_private(SubscriptionId id) const { return private_ids_.contains(id); }

  // Forgets the ids of a session that has ended. A handler is detached until it is added again.
  void detach_all();
  using Detached = std::map<Subscription, std::shared_ptr<HandlerEntry>>;
  const Detached& detached() const { return detached_; }

 private:
  struct PendingSubscribes {
    std::size_t requests = 0;
    std::vector<SubscriptionId> kept;
  };

  std::unordered_map<SubscriptionId, std::shared_ptr<const HandlerList>> handler_lists_;
  std::unordered_map<Subscription, SubscriptionId> ids_;
  std::unordered_map<std::string, PendingSubscribes> pending_subscribes_;
  std::unordered_set<SubscriptionId> private_ids_;
  Detached detached_;
};

}  // namespace spillway::client
