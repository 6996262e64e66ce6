// Subscriptions, and the routing of events to them. It belongs to the realm's thread, and takes
// only requests whose URIs the realm has checked.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "policy/limits.hpp"
#include "realm/courier.hpp"
#include "realm/observer.hpp"
#include "wamp/pattern_index.hpp"

namespace spillway::realm {

inline constexpr std::string_view kOnGap = "spillway.session.on_gap";

// All subscribers of a pattern share its id, and so can share each encoded event.
struct Subscription {
  SubscriptionId id{};
  std::string pattern;
  wamp::Match match = wamp::Match::exact;
  std::vector<Session*> subscribers;
};

struct Publication {
  PublicationId id{};
  std::string_view topic;
  wamp::Payload payload;
  const Session* excluded = nullptr;
  FrameKind kind = FrameKind::event;
};

class Broker {
 public:
  Broker(Courier& courier, const Observers& observers, const policy::Limits& limits)
      : courier_(courier), observers_(observers), limits_(limits) {}

  void subscribe(Session& session, const wamp::Subscribe& request, wamp::Match match);
  void unsubscribe(Session& session, const wamp::Unsubscribe& request);
  void publish(Session& session, const wamp::Publish& request);
  void remove(Session& session);

  void route(const Publication& publication);

  // The router's own events, which no policy drops. A private one goes to one session, if that has
  // subscribed to exactly this topic.
  void announce(std::string_view topic, const Value& args);
  void announce_privately(Session& to, std::string_view topic, const Value& args);

  const Subscription* find(wamp::Match match, std::string_view pattern) const {
    return index_.find(match, pattern);
  }
  bool is_subscribed(const Session& session, const Subscription& subscription) const;

 private:
  struct Membership {
    Subscription* subscription;
    std::size_t position;  // among its subscribers
  };
  using Memberships = std::unordered_map<SubscriptionId, Membership>;

  void deliver(const Publication& publication, const Subscription& subscription,
               std::span<Session* const> recipients);
  void leave(Session& session, const Membership& membership);

  Courier& courier_;
  const Observers& observers_;
  const policy::Limits& limits_;
  wamp::PatternIndex<Subscription> index_;
  std::unordered_map<SessionId, Memberships> memberships_;
  SubscriptionId last_id_{};
};

}  // namespace spillway::realm
