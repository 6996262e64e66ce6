#include "realm/pubsub/broker.hpp"

#include "base/log.hpp"
#include "realm/forwarded_options.hpp"
#include "wamp/messages/options.hpp"

namespace spillway::realm {
namespace {

// Labels SUBSCRIBED and UNSUBSCRIBED for on_gap, so that the outbox knows where in the session's
// frames gap notices start and stop.
FrameLabel reply_label(const Subscription& subscription, FrameKind gap_switch) {
  return subscription.is_exactly(kOnGap) ? FrameLabel{gap_switch, subscription.id} : FrameLabel{};
}

}  // namespace

void Broker::subscribe(Session& session, const wamp::Subscribe& request, wamp::Match match) {
  if (const auto refusal = check_unsharded(request.options)) {
    return message_sender_.refuse(session, wamp::Subscribe::kType, request.request, *refusal);
  }
  Memberships& memberships = memberships_[session.id];
  Subscription* subscription = index_.find(match, request.topic);
  if (subscription != nullptr && memberships.contains(subscription->id)) {
    message_sender_.send(session, wamp::Subscribed{request.request, subscription->id});
    send_retained(session, *subscription, request.options);
    for (Observer* observer : observers_) observer->on_subscribe_again(session, *subscription);
    if (session.resumable != nullptr) session.resumable->on_subscribed(*subscription);
    return;
  }
  if (memberships.size() >= limits_.max_subscriptions) {
    return message_sender_.refuse(
        session, wamp::Subscribe::kType, request.request,
        {error::kLimitExceeded,
         fmt::format("a session may have {} subscriptions (max_subscriptions)",
                     limits_.max_subscriptions)});
  }
  if (!budget_.has_room(session, StateBudget::cost_of(request.topic))) {
    return message_sender_.refuse(session, wamp::Subscribe::kType, request.request,
                                  budget_.refusal());
  }

  subscription = &add_subscriber(session, match, request.topic);
  message_sender_.send(session, wamp::Subscribed{request.request, subscription->id},
                       reply_label(*subscription, FrameKind::gap_notices_on));
  send_retained(session, *subscription, request.options);
  for (Observer* observer : observers_) observer->on_subscribe(session, *subscription);
  if (session.resumable != nullptr) session.resumable->on_subscribed(*subscription);
  if (!subscription->is_exactly(kOnGap)) return;
  if (auto deferred = deferred_gaps_.extract(session.id)) {
    for (auto& [id, gap] : deferred.mapped().take()) send_gap_notice(session, std::move(gap));
  }
}

void Broker::send_retained(Session& session, const Subscription& subscription,
                           const Value& options) {
  if (wamp::is_set(options, "get_retained")) replays_.start(session, subscription);
}

void Broker::send_gap_notice(Session& session, policy::Gap gap) {
  if (session.state == Session::State::closed) return;
  if (session.resumable != nullptr && !gap.is_of_reader()) {
    return session.resumable->push(std::move(gap));
  }
  if (!is_subscribed(session, kOnGap)) return deferred_gaps_[session.id].add(std::move(gap));
  if (gap.is_of_reader()) {
    if (const Subscription* found = find(wamp::Match::exact, gap.topic))
      gap.subscription = found->id;
  }
  publish_meta_to(session, kOnGap, Value::array({gap.to_notice()}));
}

void Broker::subscribe_without_reply(Session& session, wamp::Match match,
                                     std::string_view pattern) {
  const Subscription& subscription = add_subscriber(session, match, pattern);
  for (Observer* observer : observers_) observer->on_subscribe(session, subscription);
}

void Broker::unsubscribe_without_reply(Session& session, wamp::Match match,
                                       std::string_view pattern) {
  const Subscription* subscription = find(match, pattern);
  if (subscription == nullptr) return;
  const auto membership = memberships_[session.id].extract(subscription->id);
  if (!membership.empty()) remove_subscriber(session, membership.mapped());
}

void Broker::unsubscribe(Session& session, const wamp::Unsubscribe& request) {
  const auto membership = memberships_[session.id].extract(request.subscription);
  if (membership.empty()) {
    return message_sender_.refuse(
        session, wamp::Unsubscribe::kType, request.request,
        {error::kNoSuchSubscription,
         fmt::format("this session has no subscription {}", number(request.subscription))});
  }
  message_sender_.send(session, wamp::Unsubscribed{request.request, {}},
                       reply_label(*membership.mapped().subscription, FrameKind::gap_notices_off));
  remove_subscriber(session, membership.mapped());
}

void Broker::revoke(Session& session, SubscriptionId subscription, std::string_view reason) {
  const auto membership = memberships_[session.id].extract(subscription);
  if (membership.empty()) return;
  publish_meta_to(session, kOnRevoked,
                  Value::array({{{"subscription", subscription},
                                 {"topic", membership.mapped().subscription->pattern},
                                 {"reason", reason}}}));
  if (settings_.send_revocations && session.features.subscription_revocation) {
    message_sender_.send(
        session, wamp::Unsubscribed{{}, {{"subscription", subscription}, {"reason", reason}}},
        reply_label(*membership.mapped().subscription, FrameKind::gap_notices_off));
  }
  remove_subscriber(session, membership.mapped());
}

void Broker::notify_revoked(Session& session, Value what) {
  message_sender_.log().warn(session, "lost the right to {}", quote(what.dump()));
  what["reason"] = error::kNotAuthorized;
  publish_meta_to(session, kOnRevoked, Value::array({std::move(what)}));
}

void Broker::remove(Session& session) {
  deferred_gaps_.erase(session.id);
  const auto found = memberships_.find(session.id);
  if (found == memberships_.end()) return;
  // Remove the memberships one by one, because observers may read the remaining ones.
  for (Memberships& memberships = found->second; !memberships.empty();) {
    remove_subscriber(session, memberships.extract(memberships.begin()).mapped());
  }
  memberships_.erase(session.id);
}

std::size_t Broker::subscription_count(const Session& session) const {
  const auto found = memberships_.find(session.id);
  return found == memberships_.end() ? 0 : found->second.size();
}

std::vector<const Subscription*> Broker::subscriptions_of(const Session& session) const {
  std::vector<const Subscription*> subscriptions;
  if (const auto found = memberships_.find(session.id); found != memberships_.end()) {
    for (const auto& [id, membership] : found->second) {
      subscriptions.push_back(membership.subscription);
    }
  }
  return subscriptions;
}

bool Broker::is_subscribed(const Session& session, const Subscription& subscription) const {
  const auto found = memberships_.find(session.id);
  return found != memberships_.end() && found->second.contains(subscription.id);
}

bool Broker::is_subscribed(const Session& session, std::string_view topic) const {
  const Subscription* subscription = find(wamp::Match::exact, topic);
  return subscription != nullptr && is_subscribed(session, *subscription);
}

Subscription& Broker::add_subscriber(Session& session, wamp::Match match,
                                     std::string_view pattern) {
  Subscription* subscription = index_.find(match, pattern);
  if (subscription == nullptr) {
    const SubscriptionId id = ids_.issue(match, pattern, by_id_);
    subscription = &index_.insert(
        match, pattern, {id, std::string(pattern), match, std::chrono::system_clock::now()});
    by_id_.emplace_hint(by_id_.end(), id, subscription);
  }
  const std::size_t end = subscription->subscribers.size();
  const std::size_t position = session.remote ? end : subscription->local++;
  subscription->subscribers.emplace_back();
  move_subscriber(*subscription, position, end);
  subscription->subscribers[position] = &session;
  memberships_[session.id][subscription->id] = {subscription, position};
  budget_.charge(session, StateBudget::cost_of(pattern));
  return *subscription;
}

void Broker::move_subscriber(Subscription& subscription, std::size_t from, std::size_t to) {
  if (from == to) return;
  Session* const moved = subscription.subscribers[to] = subscription.subscribers[from];
  memberships_[moved->id][subscription.id].position = to;
}

void Broker::remove_subscriber(Session& session, const Membership& membership) {
  Subscription& subscription = *membership.subscription;
  replays_.cancel(session, subscription);
  budget_.release(session, StateBudget::cost_of(subscription.pattern));
  std::size_t vacant = membership.position;
  if (!session.remote) {
    move_subscriber(subscription, --subscription.local, vacant);
    vacant = subscription.local;
  }
  move_subscriber(subscription, subscription.subscribers.size() - 1, vacant);
  subscription.subscribers.pop_back();
  if (const auto gaps = deferred_gaps_.find(session.id); gaps != deferred_gaps_.end()) {
    gaps->second.erase(subscription.id);
  }

  for (Observer* observer : observers_) observer->on_unsubscribe(session, subscription);
  if (!subscription.subscribers.empty()) return;
  by_id_.erase(subscription.id);
  index_.erase(subscription.match, subscription.pattern);
}

}  // namespace spillway::realm
