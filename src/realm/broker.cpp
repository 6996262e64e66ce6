#include "realm/broker.hpp"

#include <array>

#include "policy/log.hpp"
#include "wamp/encoder.hpp"
#include "wamp/options.hpp"
#include "wamp/random_id.hpp"
#include "wamp/serializer.hpp"

namespace spillway::realm {
namespace {

// The replies to on_gap's SUBSCRIBE and UNSUBSCRIBE tell the outbox when it may send notices.
FrameLabel reply_label(const Subscription& subscription, FrameKind gap_switch) {
  const bool is_on_gap = subscription.match == wamp::Match::exact && subscription.pattern == kOnGap;
  return is_on_gap ? FrameLabel{gap_switch, subscription.id} : FrameLabel{};
}

FrameRef loss(FrameLabel label, FrameKind why) {
  label.kind = why;
  return Frame::allocate(0, label);
}

}  // namespace

void Broker::subscribe(Session& session, const wamp::Subscribe& request, wamp::Match match) {
  Memberships& memberships = memberships_[session.id];
  Subscription* subscription = index_.find(match, request.topic);
  if (subscription != nullptr && memberships.contains(subscription->id)) {
    return void(courier_.send(session, wamp::Subscribed{request.request, subscription->id}));
  }
  if (memberships.size() >= limits_.max_subscriptions) {
    return courier_.refuse(session, wamp::Subscribe::kType, request.request,
                           {error::kLimitExceeded,
                            fmt::format("a session may have {} subscriptions (max_subscriptions)",
                                        limits_.max_subscriptions)});
  }

  if (subscription == nullptr) {
    last_id_ = next_id(last_id_);
    subscription =
        &index_.insert(match, request.topic, {last_id_, std::string(request.topic), match});
  }
  memberships[subscription->id] = {subscription, subscription->subscribers.size()};
  subscription->subscribers.push_back(&session);
  courier_.send(session, wamp::Subscribed{request.request, subscription->id},
                reply_label(*subscription, FrameKind::gap_notices_on));
  for (Observer* observer : observers_) observer->on_subscribe(session, *subscription);
}

void Broker::unsubscribe(Session& session, const wamp::Unsubscribe& request) {
  const auto membership = memberships_[session.id].extract(request.subscription);
  if (membership.empty()) {
    return courier_.refuse(
        session, wamp::Unsubscribe::kType, request.request,
        {error::kNoSuchSubscription,
         fmt::format("this session has no subscription {}", number(request.subscription))});
  }
  courier_.send(session, wamp::Unsubscribed{request.request, {}},
                reply_label(*membership.mapped().subscription, FrameKind::gap_notices_off));
  leave(session, membership.mapped());
}

void Broker::publish(Session& session, const wamp::Publish& request) {
  Publication publication{wamp::random_id<PublicationId>(), request.topic, request.payload,
                          &session};
  if (request.options.is_null()) return route(publication);

  const Value* exclude_me = wamp::find(request.options, "exclude_me");
  if (exclude_me != nullptr && *exclude_me == false) publication.excluded = nullptr;
  route(publication);
  if (wamp::is_set(request.options, "acknowledge")) {
    courier_.send(session, wamp::Published{request.request, publication.id});
  }
}

void Broker::remove(Session& session) {
  const auto found = memberships_.find(session.id);
  if (found == memberships_.end()) return;
  // One at a time, because observers look at the rest.
  for (Memberships& memberships = found->second; !memberships.empty();) {
    leave(session, memberships.extract(memberships.begin()).mapped());
  }
  memberships_.erase(session.id);
}

void Broker::route(const Publication& publication) {
  index_.for_each_match(publication.topic, [&](const Subscription& subscription) {
    deliver(publication, subscription, subscription.subscribers);
  });
}

void Broker::announce(std::string_view topic, const Value& args) {
  std::optional<wamp::OwnedPayload> payload;
  const auto id = wamp::random_id<PublicationId>();
  index_.for_each_match(topic, [&](const Subscription& subscription) {
    if (!payload) payload = wamp::OwnedPayload::from(args);
    deliver({id, topic, payload.value().view(), nullptr, FrameKind::meta_event}, subscription,
            subscription.subscribers);
  });
}

void Broker::announce_privately(Session& to, std::string_view topic, const Value& args) {
  const Subscription* subscription = find(wamp::Match::exact, topic);
  if (subscription == nullptr || !is_subscribed(to, *subscription)) return;
  const auto payload = wamp::OwnedPayload::from(args).value();
  deliver({wamp::random_id<PublicationId>(), topic, payload.view(), nullptr, FrameKind::meta_event},
          *subscription, std::array{&to});
}

bool Broker::is_subscribed(const Session& session, const Subscription& subscription) const {
  const auto found = memberships_.find(session.id);
  return found != memberships_.end() && found->second.contains(subscription.id);
}

// Encodes once for each serializer. A recipient that cannot take the event gets a gap instead.
void Broker::deliver(const Publication& publication, const Subscription& subscription,
                     std::span<Session* const> recipients) {
  FrameLabel label{publication.kind, subscription.id, publication.id, subscription.pattern};
  wamp::Message message = wamp::Event{subscription.id, publication.id, {}, publication.payload};
  if (subscription.match != wamp::Match::exact) {
    label.topic = publication.topic;
    std::get<wamp::Event>(message).details["topic"] = publication.topic;
  }

  std::array<FrameRef, wamp::kSerializers.size()> frames;
  for (Session* recipient : recipients) {
    if (recipient == publication.excluded || recipient->state != Session::State::joined) continue;
    FrameRef& frame = frames[wamp::index_of(recipient->serializer)];
    if (!frame) frame = wamp::encode(recipient->serializer, message, label);
    if (!frame) frame = loss(label, FrameKind::unrepresentable);
    if (frame->size() <= recipient->max_message) [[likely]] {
      courier_.deliver(*recipient, frame);
    } else {
      courier_.deliver(*recipient, loss(label, FrameKind::too_large));
    }
  }
}

void Broker::leave(Session& session, const Membership& membership) {
  Subscription& subscription = *membership.subscription;
  Session* const moved = subscription.subscribers.back();
  subscription.subscribers[membership.position] = moved;
  subscription.subscribers.pop_back();
  if (moved != &session) memberships_[moved->id][subscription.id].position = membership.position;

  for (Observer* observer : observers_) observer->on_unsubscribe(session, subscription);
  if (subscription.subscribers.empty()) index_.erase(subscription.match, subscription.pattern);
}

}  // namespace spillway::realm
