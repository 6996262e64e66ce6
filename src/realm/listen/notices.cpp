#include "realm/listen/notices.hpp"

#include <array>

namespace spillway::realm::listen {
namespace {

constexpr std::array<std::string_view, 7> kReasons{
    "unwanted", "heartbeat", "rebalance", "drain", "deleted", "shutdown", "not_authorized"};

Value only_argument(Value::object_t fields) {
  Value args = Value::array();
  args.push_back(std::move(fields));
  return args;
}

Value status_of(const Topic& topic) {
  Value args = only_argument({{"topic", topic.name}, {"provided", topic.provided}});
  if (topic.deleted) args[0]["deleted"] = true;
  return args;
}

// A session that is leaving stays among the subscribers of some topics while it leaves others.
bool is_present(const Session& session) { return session.state == Session::State::joined; }

}  // namespace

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
  broker_.announce_privately(
      listener.session, kOnRevoke,
      only_argument({{"listener", listener.id},
                     {"topic", topic.name},
                     {"reason", kReasons.at(static_cast<std::size_t>(why))}}));
}

void Notices::owner_changed(Seat& seat) {
  Topic& topic = seat.topic;
  if (broker_.is_heard(kOnOwner)) {
    const Value session = seat.owner != nullptr ? Value(seat.owner->session.id) : Value();
    broker_.announce(kOnOwner, only_argument({{"topic", topic.name},
                                              {"group", seat.group},
                                              {"session", session},
                                              {"epoch", seat.epoch}}));
  }
  const bool provided = !topic.deleted && topic.has_owner();
  if (std::exchange(topic.provided, provided) != provided) tell_subscribers(topic);
}

void Notices::greet(Session& subscriber, const Topic& topic) {
  if (topic.provided) broker_.announce_privately(subscriber, kOnProvider, status_of(topic));
}

void Notices::deleted(Topic& topic) {
  topic.provided = false;
  tell_subscribers(topic);
}

void Notices::tell_subscribers(const Topic& topic) {
  if (topic.subscription == nullptr) return;
  if (broker_.find(wamp::Match::exact, kOnProvider) == nullptr) return;
  const auto payload = wamp::OwnedPayload::from(status_of(topic));
  if (!payload) return;
  for (Session* subscriber : topic.subscription->subscribers) {
    if (is_present(*subscriber)) {
      broker_.announce_privately(*subscriber, kOnProvider, payload->view());
    }
  }
}

}  // namespace spillway::realm::listen
