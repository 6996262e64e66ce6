// What makes a topic wanted, and what ends that.
#include "realm/listen/coordinator.hpp"

namespace spillway::realm::listen {

void Coordinator::on_subscribe(Session& session, const Subscription& subscription) {
  if (subscription.match != wamp::Match::exact) return;
  if (subscription.subscribers.size() == 1) directory_.match(subscription);
  Topic* topic = topic_of(subscription);
  if (topic == nullptr) return;
  topic->deleted = false;
  notices_.greet(session, *topic);
  review(*topic);
}

void Coordinator::on_subscribe_again(Session& /*session*/, const Subscription& subscription) {
  if (subscription.match == wamp::Match::exact) undelete(subscription.pattern);
}

void Coordinator::undelete(std::string_view name) {
  Topic* topic = directory_.find(name);
  if (topic != nullptr && std::exchange(topic->deleted, false)) review(*topic);
}

void Coordinator::on_unsubscribe(Session& /*session*/, const Subscription& subscription) {
  Topic* topic = topic_of(subscription);
  if (topic == nullptr) return;
  if (subscription.subscribers.empty()) topic->subscription = nullptr;
  // Two subscribers keep a topic wanted, whoever they are.
  if (subscription.subscribers.size() < 2) review(*topic);
}

void Coordinator::delete_topic(std::string_view name) {
  realm_.broker().retained().forget(name);
  Topic& topic = directory_.find_or_add(name);
  if (!std::exchange(topic.deleted, true)) notices_.deleted(topic);
  for (Seat& seat : topic.seats) {
    allocator_.withdraw(seat);
    if (seat.owner != nullptr) allocator_.revoke(seat, Ending::deleted);
  }
  review(topic);
}

Topic* Coordinator::topic_of(const Subscription& subscription) const {
  return subscription.match == wamp::Match::exact ? directory_.find(subscription.pattern) : nullptr;
}

// A review may destroy its seat, and with the last seat the topic.
void Coordinator::review(Topic& topic) {
  if (topic.seats.empty()) return directory_.tidy(topic);
  auto seat = topic.seats.begin();
  for (std::size_t left = topic.seats.size(); left > 0; --left) allocator_.review(*seat++);
}

}  // namespace spillway::realm::listen
