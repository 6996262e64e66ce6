#include "realm/listen/notices.hpp"

#include <array>

namespace spillway::realm::listen {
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
  return provider_status(topic.name, topic.provided, topic.deleted);
}

// A session that is leaving stays among the subscribers of some topics while it leaves others.
bool is_present(const Session& session) { return session.state == Session::State::joined; }

}  // namespace

Value revocation(ListenerId listener, std::string_view topic, Ending why) {
  return only_argument({{"listener", listener},
                        {"topic", topic},
                        {"reason", kReasons.at(static_cast<std::size_t>(why))}});
}

Value change_of_owner(std::string_view topic, std::string_view group, SessionId owner,
                      Epoch epoch) {
  return only_argument({{"topic", topic},
                        {"group", group},
                        {"session", owner == SessionId{} ? Value() : Value(owner)},
                        {"epoch", epoch}});
}

Value provider_status(std::string_view topic, bool provided, bool deleted) {
  Value args = only_argument({{"topic", topic}, {"provided", provided}});
  if (deleted) args[0]["deleted"] = true;
  return args;
}

void tell_subscribers(Broker& broker, const Subscription& subscription, const Value& status) {
  const auto payload = wamp::OwnedPayload::from(status);
  if (!payload) return;
  for (Session* subscriber : subscription.local_subscribers()) {
    if (is_present(*subscriber))
      broker.announce_privately(*subscriber, kOnProvider, payload->view());
  }
}

void Notices::offer(const Seat& seat, const Offer& offer) {
  const Listener& listener = *offer.listener;
  if (!is_present(listener.session)) return;
  broker_.announce_privately(listener.session, kOnOffer,
                             only_argument({{"offer", offer.id},
                                            {"listener", listener.id},
                                            {"pattern", listener.pool.pattern.text()},
                                            {"topic", seat.topic.name},
                                            {"group", seat.group},
                                            {"subscribers", seat.topic.subscribers()}}));
}

void Notices::revoke(const Listener& listener, const Topic& topic, Ending why) {
  if (why == Ending::given_up || !is_present(listener.session)) return;
  broker_.announce_privately(listener.session, kOnRevoke, revocation(listener.id, topic.name, why));
}

void Notices::owner_changed(Seat& seat) {
  Topic& topic = seat.topic;
  broker_.announce_lazily(kOnOwner, [&] {
    const SessionId owner = seat.owner != nullptr ? seat.owner->session.id : SessionId{};
    return change_of_owner(topic.name, seat.group, owner, seat.epoch);
  });
  const bool provided = !topic.deleted && topic.has_owner();
  if (std::exchange(topic.provided, provided) != provided) tell_status(topic);
}

void Notices::greet(Session& subscriber, const Topic& topic) {
  if (topic.provided) broker_.announce_privately(subscriber, kOnProvider, status_of(topic));
}

void Notices::deleted(Topic& topic) {
  topic.provided = false;
  tell_status(topic);
}

void Notices::tell_status(const Topic& topic) {
  if (topic.subscription == nullptr) return;
  if (broker_.find(wamp::Match::exact, kOnProvider) == nullptr) return;
  tell_subscribers(broker_, *topic.subscription, status_of(topic));
}

}  // namespace spillway::realm::listen
