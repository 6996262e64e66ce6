// The coordinator's handling of subscriptions and deletions, which decide if a topic is wanted.
#include "listen/coordinator.hpp"

namespace spillway::listen {

void Coordinator::on_subscribe(realm::Session& session, const realm::Subscription& subscription) {
  if (subscription.match != wamp::Match::exact) return;
  if (subscription.subscribers.size() == 1) demand_index_.match(subscription);
  Topic* topic = topic_of(subscription);
  if (topic == nullptr) return;
  if (!session.parked) topic->deleted = false;
  events_.send_initial_status(session, *topic);
  review(*topic);
}

void Coordinator::on_subscribe_again(realm::Session& /*session*/,
                                     const realm::Subscription& subscription) {
  if (subscription.match == wamp::Match::exact) undelete(subscription.pattern);
}

void Coordinator::undelete(std::string_view name) {
  Topic* topic = demand_index_.find(name);
  if (topic != nullptr && std::exchange(topic->deleted, false)) review(*topic);
}

void Coordinator::on_unsubscribe(realm::Session& /*session*/,
                                 const realm::Subscription& subscription) {
  Topic* topic = topic_of(subscription);
  if (topic == nullptr) return;
  if (subscription.subscribers.empty()) topic->subscription = nullptr;
  // With two or more subscribers, at least one is not the owner, so the topic stays wanted.
  if (subscription.subscribers.size() < 2) review(*topic);
}

void Coordinator::delete_topic(std::string_view name) {
  realm_.broker().retained().forget(name);
  Topic& topic = demand_index_.find_or_add(name);
  if (!std::exchange(topic.deleted, true)) events_.deleted(topic);
  for (Assignment& assignment : topic.assignments) {
    allocator_.withdraw(assignment);
    if (assignment.owner != nullptr) allocator_.revoke(assignment, EndReason::deleted);
  }
  review(topic);
}

Topic* Coordinator::topic_of(const realm::Subscription& subscription) const {
  return subscription.match == wamp::Match::exact ? demand_index_.find(subscription.pattern)
                                                  : nullptr;
}

// Counts the assignments first: a review may destroy one, and the last takes the topic with it.
void Coordinator::review(Topic& topic) {
  if (topic.assignments.empty()) return demand_index_.remove_if_unused(topic);
  auto assignment = topic.assignments.begin();
  for (std::size_t left = topic.assignments.size(); left > 0; --left)
    allocator_.review(*assignment++);
}

}  // namespace spillway::listen
