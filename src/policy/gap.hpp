// A run of events that a client does not get, whether a backlog dropped them, a stream could not
// supply them, or they were lost between nodes. Every gap notice is made from one.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <spillway/value.hpp>
#include <string>
#include <string_view>
#include <utility>

#include "wamp/messages/frame.hpp"

namespace spillway::policy {

struct Gap {
  // A gap of one event, which a backlog has lost.
  static Gap of(const FrameLabel& lost, std::string_view why);
  // A gap of unknown size in every subscription.
  static Gap of_all(std::string_view why) { return {.reason = std::string(why), .dropped = {}}; }
  // Reads what to_notice() wrote for a subscriber.
  static Gap from_notice(const Value& notice);

  void extend(const FrameLabel& lost, std::string_view why);
  void extend(const Gap& later);

  // Whether a follower or a queue has the gap. It then has a topic, and no subscription until sent.
  bool is_of_reader() const { return subscription == SubscriptionId{} && !topic.empty(); }
  // The argument of the on_gap event.
  Value to_notice() const;

  std::string stream;  // that stores the first of the events, so that it can be read again
  std::string queue;   // empty unless the gap is a queue's
  std::string reason;
  std::optional<std::uint64_t> dropped = 1;  // null if unknown
  std::optional<std::uint64_t> sequence;     // of the first event
  std::optional<PublicationId> first_publication;
  SubscriptionId subscription{};
  std::string topic;
  std::string label;  // of the follow, if it has one
};

// The gaps of a session that has not subscribed to on_gap yet. They are merged into one for each
// subscription, and one for each reader and reason.
class DeferredGaps {
 public:
  using Gaps = std::multimap<SubscriptionId, Gap>;

  void add(Gap gap);
  // Past a limit on subscriptions, it merges the gap into one that covers them all.
  void add_bounded(Gap gap);
  void erase(SubscriptionId subscription) { gaps_.erase(subscription); }
  Gaps take() { return std::exchange(gaps_, {}); }

 private:
  Gaps gaps_;
};

}  // namespace spillway::policy
