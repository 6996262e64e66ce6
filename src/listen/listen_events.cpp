#include "listen/listen_events.hpp"

#include <array>

namespace spillway::listen {
namespace {

constexpr std::array<std::string_view, 8> kReasons{"unwanted",       "heartbeat", "rebalance",
                                                   "drain",          "deleted",   "shutdown",
                                                   "not_authorized", "cluster"};

Value only_argument(Value::object_t fields) {
  Value args = Value::array();
  args.push_back(std::move(fields));
  return args;
}

Value status_of(const Topic& topic) {
  return provider_event_args(topic.name, topic.provided, topic.deleted);
}

// A closed session may still be listed, because its subscriptions are removed one by one.
bool is_present(const realm::Session& session) {
  return session.state == realm::Session::State::joined;
}

}  // namespace

Value revoke_event_args(ListenerId listener, std::string_view topic, EndReason why) {
  return only_argument({{"listener", listener},
                        {"topic", topic},
                        {"reason", kReasons.at(static_cast<std::size_t>(why))}});
}

Value owner_event_args(std::string_view topic, std::string_view group, SessionId owner,
                       Epoch epoch) {
  return only_argument({{"topic", topic},
                        {"group", group},
                        {"session", owner == SessionId{} ? Value() : Value(owner)},
                        {"epoch", epoch}});
}

Value provider_event_args(std::string_view topic, bool provided, bool deleted) {
  Value args = only_argument({{"topic", topic}, {"provided", provided}});
  if (deleted) args[0]["deleted"] = true;
  return args;
}

void notify_subscribers(realm::Broker& broker, const realm::Subscription& subscription,
                        const Value& status) {
  const auto payload = wamp::OwnedPayload::from(status);
  if (!payload) return;
  for (realm::Session* subscriber : subscription.local_subscribers()) {
    if (is_present(*subscriber)) broker.publish_meta_to(*subscriber, kOnProvider, payload->view());
  }
}

void ListenEvents::offer(const Assignment& assignment, const Offer& offer) {
  const ProviderListener& listener = *offer.listener;
  if (!is_present(listener.session)) return;
  broker_.publish_meta_to(listener.session, kOnOffer,
                          only_argument({{"offer", offer.id},
                                         {"listener", listener.id},
                                         {"pattern", listener.pool.pattern.text()},
                                         {"topic", assignment.topic.name},
                                         {"group", assignment.group},
                                         {"subscribers", assignment.topic.subscribers()}}));
}

void ListenEvents::revoke(const ProviderListener& listener, const Topic& topic, EndReason why) {
  if (why == EndReason::released || !is_present(listener.session)) return;
  broker_.publish_meta_to(listener.session, kOnRevoke,
                          revoke_event_args(listener.id, topic.name, why));
}

void ListenEvents::owner_changed(Assignment& assignment) {
  Topic& topic = assignment.topic;
  broker_.publish_meta_lazily(kOnOwner, [&] {
    const SessionId owner =
        assignment.owner != nullptr ? assignment.owner->session.id : SessionId{};
    return owner_event_args(topic.name, assignment.group, owner, assignment.epoch);
  });
  const bool provided = !topic.deleted && topic.has_owner();
  if (std::exchange(topic.provided, provided) != provided) publish_status(topic);
}

void ListenEvents::send_initial_status(realm::Session& subscriber, const Topic& topic) {
  if (topic.provided) broker_.publish_meta_to(subscriber, kOnProvider, status_of(topic));
}

void ListenEvents::deleted(Topic& topic) {
  topic.provided = false;
  publish_status(topic);
}

void ListenEvents::publish_status(const Topic& topic) {
  if (topic.subscription == nullptr) return;
  if (broker_.find(wamp::Match::exact, kOnProvider) == nullptr) return;
  notify_subscribers(broker_, *topic.subscription, status_of(topic));
}

}  // namespace spillway::listen
