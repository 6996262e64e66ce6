// The WAMP broker: keeps subscriptions, and routes each publication to the matching subscribers.
// The realm validates URIs before it calls the broker. Owned by the realm's thread.
#pragma once

#include <chrono>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/throttled_log.hpp"
#include "policy/gap.hpp"
#include "policy/limits.hpp"
#include "realm/cluster_hooks.hpp"
#include "realm/message_sender.hpp"
#include "realm/observer.hpp"
#include "realm/pubsub/publication.hpp"
#include "realm/pubsub/retained_events.hpp"
#include "realm/pubsub/retained_replays.hpp"
#include "realm/route_ids.hpp"
#include "realm/settings.hpp"
#include "realm/state_budget.hpp"
#include "wamp/match/pattern_index.hpp"

namespace spillway::realm {

inline constexpr std::string_view kOnGap = "spillway.session.on_gap";
inline constexpr std::string_view kOnRevoked = "spillway.session.on_revoked";

// All subscribers of a pattern share one subscription id, so they can share each encoded event.
struct Subscription {
  SubscriptionId id{};
  std::string pattern;
  wamp::Match match = wamp::Match::exact;
  std::chrono::system_clock::time_point created;
  std::vector<Session*> subscribers;  // local sessions first, then remote ones
  std::size_t local = 0;              // the number of local subscribers

  bool is_exactly(std::string_view topic) const {
    return match == wamp::Match::exact && pattern == topic;
  }
  std::span<Session* const> local_subscribers() const { return {subscribers.data(), local}; }
};

// Counts the events that should have been retained and are not, by the limit that was reached.
struct RetentionLosses {
  std::uint64_t max_retained = 0;
  std::uint64_t audiences = 0;
};

class Broker {
 public:
  Broker(MessageSender& message_sender, const Observers& observers, const Settings& settings,
         const policy::Limits& limits, StateBudget& budget, Timers& timers, SessionTasks& tasks)
      : message_sender_(message_sender),
        observers_(observers),
        settings_(settings),
        limits_(limits),
        budget_(budget),
        replays_(retained_, tasks, timers, std::bind_front(&Broker::deliver, this)),
        retention_log_(timers, 1) {}

  void subscribe(Session& session, const wamp::Subscribe& request, wamp::Match match);
  void unsubscribe(Session& session, const wamp::Unsubscribe& request);
  // Ends a subscription on the router's initiative, and notifies the session.
  void revoke(Session& session, SubscriptionId subscription, std::string_view reason);
  // Sends on_revoked for something other than a subscription, such as a listener or a queue
  // membership. `what` identifies it.
  void notify_revoked(Session& session, Value what);
  void remove(Session& session);
  // For a remote or a parked session. They send no reply and apply no limit, because both were done
  // for the client's own request.
  void subscribe_without_reply(Session& session, wamp::Match match, std::string_view pattern);
  void unsubscribe_without_reply(Session& session, wamp::Match match, std::string_view pattern);

  // Routes the event, retains it if the options ask, and records it if its topic has a stream.
  // `publisher` may have left already, as with a testament. An event that cannot be retained is
  // still routed, and no error is returned for it.
  std::optional<WampError> publish(Session& publisher, const wamp::Publish& request,
                                   bool must_disclose = false);
  // Delivers to local subscribers and forwards to other nodes, without retaining or recording.
  void route(const Publication& publication);
  // Delivers to local subscribers only.
  void route_locally(const Publication& publication);

  // Publishes a meta event: an event from the router itself, which slow-client policies never drop.
  // publish_meta_to() sends it to one session, if that session subscribes to exactly this topic.
  void publish_meta(std::string_view topic, const Value& args);
  // Calls `make_args` only if the topic has subscribers.
  void publish_meta_lazily(std::string_view topic, const auto& make_args) {
    if (has_subscribers(topic)) publish_meta(topic, make_args());
  }
  void publish_meta_locally(std::string_view topic, const Value& args);
  void publish_meta_to(Session& to, std::string_view topic, const Value& args);
  void publish_meta_to(Session& to, std::string_view topic, const wamp::Payload& payload);
  // Sends a gap notice now, or when the session subscribes to on_gap.
  void send_gap_notice(Session& session, policy::Gap gap);
  // Whether any subscription matches the topic. Lets a caller skip building unneeded arguments.
  bool has_subscribers(std::string_view topic) const;

  // The recorder stays null while the realm has no streams, so publishing costs nothing extra.
  void set_recorder(Recorder* recorder) { recorder_ = recorder; }
  void set_cluster_hooks(ClusterHooks& cluster_hooks) {
    cluster_hooks_ = &cluster_hooks;
    ids_.derive_from_names();
  }
  RetainedEvents& retained() { return retained_; }
  // Counts and logs an event that retained() could not keep, or dropped to make room.
  void report_retention(std::string_view topic, RetainedEvents::Outcome outcome);
  const RetentionLosses& retention_losses() const { return retention_losses_; }

  const wamp::PatternIndex<Subscription>& index() const { return index_; }
  const std::map<SubscriptionId, const Subscription*>& subscriptions() const { return by_id_; }
  const Subscription* find(wamp::Match match, std::string_view pattern) const {
    return index_.find(match, pattern);
  }
  const Subscription* find(SubscriptionId id) const {
    const auto found = by_id_.find(id);
    return found == by_id_.end() ? nullptr : found->second;
  }
  std::size_t subscription_count(const Session& session) const;
  std::vector<const Subscription*> subscriptions_of(const Session& session) const;
  bool is_subscribed(const Session& session, const Subscription& subscription) const;
  // Counts only an exact-match subscription, which is what publish_meta_to() needs.
  bool is_subscribed(const Session& session, std::string_view topic) const;

 private:
  struct Membership {
    Subscription* subscription;
    std::size_t position;  // index in subscription->subscribers
  };
  // A tree, because most sessions have few subscriptions, and a hash table starts larger.
  using Memberships = std::map<SubscriptionId, Membership>;

  std::optional<WampError> publish_with_options(Session& publisher, const wamp::Publish& request,
                                                Publication& publication);
  // Returns false if the event does not fit in max_retained.
  bool retain(const Publication& publication, Session* publisher);
  // Returns false, and does nothing, unless the request has a key and a stream stores its topic.
  bool publish_once(Session& publisher, const wamp::Publish& request, Publication& publication);
  void route_and_record(Publication& publication, Session& publisher,
                        std::optional<RequestId> acknowledge);
  // Encodes the EVENT once for each serializer in use, and sends it to every recipient.
  void deliver(wamp::EventEncoder& encoder, const Publication& publication,
               const Subscription& subscription, std::span<Session* const> recipients);
  void send_retained(Session& session, const Subscription& subscription, const Value& options);
  Subscription& add_subscriber(Session& session, wamp::Match match, std::string_view pattern);
  void remove_subscriber(Session& session, const Membership& membership);
  void move_subscriber(Subscription& subscription, std::size_t from, std::size_t to);

  MessageSender& message_sender_;
  const Observers& observers_;
  const Settings& settings_;
  const policy::Limits& limits_;
  StateBudget& budget_;
  Recorder* recorder_ = nullptr;
  ClusterHooks* cluster_hooks_ = nullptr;
  wamp::PatternIndex<Subscription> index_;
  std::map<SubscriptionId, const Subscription*> by_id_;
  std::unordered_map<SessionId, Memberships> memberships_;
  std::unordered_map<SessionId, policy::DeferredGaps> deferred_gaps_;
  RetainedEvents retained_{limits_};
  RetainedReplays replays_;
  RetentionLosses retention_losses_;
  ThrottledLog retention_log_;
  RouteIds<SubscriptionId> ids_;
};

}  // namespace spillway::realm
