// Subscriptions, and the routing of events to them. It belongs to the realm's thread, and takes
// only requests whose URIs the realm has checked.
#pragma once

#include <chrono>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "policy/limits.hpp"
#include "realm/courier.hpp"
#include "realm/federation.hpp"
#include "realm/observer.hpp"
#include "realm/publication.hpp"
#include "realm/retained_events.hpp"
#include "realm/route_ids.hpp"
#include "realm/settings.hpp"
#include "wamp/pattern_index.hpp"

namespace spillway::realm {

inline constexpr std::string_view kOnGap = "spillway.session.on_gap";
inline constexpr std::string_view kOnRevoked = "spillway.session.on_revoked";

// All subscribers of a pattern share its id, and so can share each encoded event.
struct Subscription {
  SubscriptionId id{};
  std::string pattern;
  wamp::Match match = wamp::Match::exact;
  std::chrono::system_clock::time_point created;
  std::vector<Session*> subscribers;  // this node's come first
  std::size_t local = 0;              // how many those are

  bool is_exactly(std::string_view topic) const {
    return match == wamp::Match::exact && pattern == topic;
  }
  std::span<Session* const> local_subscribers() const { return {subscribers.data(), local}; }
};

class Broker {
 public:
  Broker(Courier& courier, const Observers& observers, const Settings& settings,
         const policy::Limits& limits)
      : courier_(courier), observers_(observers), settings_(settings), limits_(limits) {}

  void subscribe(Session& session, const wamp::Subscribe& request, wamp::Match match);
  void unsubscribe(Session& session, const wamp::Unsubscribe& request);
  // Ends one of the session's subscriptions against its will.
  void revoke(Session& session, SubscriptionId subscription, std::string_view reason);
  // Tells a session that it has lost the right to something else, which `what` names.
  void tell_revoked(Session& session, Value what);
  void remove(Session& session);
  // These two tell the session nothing, and know no limit: they repeat what its own node has done.
  void add_remote(Session& session, wamp::Match match, std::string_view pattern);
  void remove_remote(Session& session, wamp::Match match, std::string_view pattern);

  // Routes, retains and records as the options ask. `publisher` may have left, as with a testament.
  std::optional<Refusal> publish(Session& publisher, const wamp::Publish& request,
                                 bool must_disclose = false);
  // Only routes.
  void route(const Publication& publication);
  // To this node's subscribers alone.
  void route_here(const Publication& publication);

  // The router's own events, which no policy drops. A private one goes to one session, if that has
  // subscribed to exactly this topic.
  void announce(std::string_view topic, const Value& args);
  // Makes the arguments only if somebody listens.
  void announce_lazily(std::string_view topic, const auto& make_args) {
    if (is_heard(topic)) route_announcement(topic, make_args());
  }
  void announce_here(std::string_view topic, const Value& args);
  void announce_privately(Session& to, std::string_view topic, const Value& args);
  void announce_privately(Session& to, std::string_view topic, const wamp::Payload& payload);
  // Whether an event on the topic would match any subscription. Ask before building the arguments
  // of one that is seldom heard.
  bool is_heard(std::string_view topic) const;

  // Null while the realm has no stream, so that publications pay nothing.
  void set_recorder(Recorder* recorder) { recorder_ = recorder; }
  void federate(Federation& federation) {
    federation_ = &federation;
    ids_.derive_from_names();
  }
  RetainedEvents& retained() { return retained_; }

  const wamp::PatternIndex<Subscription>& index() const { return index_; }
  const std::map<SubscriptionId, const Subscription*>& subscriptions() const { return by_id_; }
  const Subscription* find(wamp::Match match, std::string_view pattern) const {
    return index_.find(match, pattern);
  }
  std::vector<const Subscription*> subscriptions_of(const Session& session) const;
  bool is_subscribed(const Session& session, const Subscription& subscription) const;
  // To exactly this topic, as a private event needs.
  bool is_subscribed(const Session& session, std::string_view topic) const;

 private:
  struct Membership {
    Subscription* subscription;
    std::size_t position;  // among its subscribers
  };
  using Memberships = std::unordered_map<SubscriptionId, Membership>;

  std::optional<Refusal> publish_with_options(Session& publisher, const wamp::Publish& request,
                                              Publication& publication);
  void dispatch(Publication& publication, Session& publisher, std::optional<RequestId> acknowledge);
  void deliver(const Publication& publication, const Subscription& subscription,
               std::span<Session* const> recipients);
  void route_announcement(std::string_view topic, const Value& args);
  void send_retained(Session& session, const Subscription& subscription, const Value& options);
  Subscription& enter(Session& session, wamp::Match match, std::string_view pattern);
  void leave(Session& session, const Membership& membership);
  void move_subscriber(Subscription& subscription, std::size_t from, std::size_t to);

  Courier& courier_;
  const Observers& observers_;
  const Settings& settings_;
  const policy::Limits& limits_;
  Recorder* recorder_ = nullptr;
  Federation* federation_ = nullptr;
  wamp::PatternIndex<Subscription> index_;
  std::map<SubscriptionId, const Subscription*> by_id_;
  std::unordered_map<SessionId, Memberships> memberships_;
  RetainedEvents retained_{limits_};
  RouteIds<SubscriptionId> ids_;
};

}  // namespace spillway::realm
