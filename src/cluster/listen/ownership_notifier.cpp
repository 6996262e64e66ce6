#include "cluster/listen/ownership_notifier.hpp"

#include "listen/listen_events.hpp"

namespace spillway::cluster {

OwnershipNotifier::OwnershipNotifier(const Environment& environment, Membership& membership)
    : broker_(environment.realm.broker()), membership_(membership) {
  environment.realm.add_observer(*this);
  membership.add_observer(*this);
}

void OwnershipNotifier::on_subscribe(realm::Session& session,
                                     const realm::Subscription& subscription) {
  if (session.remote || subscription.match != wamp::Match::exact ||
      !provided_.contains(subscription.pattern)) {
    return;
  }
  broker_.publish_meta_to(session, listen::kOnProvider,
                          listen::provider_event_args(subscription.pattern, true, false));
}

void OwnershipNotifier::on_added(const Record& record) {
  if (const auto* ownership = std::get_if<Ownership>(&record)) {
    publish_owner_change(*ownership, ownership->session);
    update_provided(ownership->topic);
  } else if (const auto* deleted = std::get_if<DeletedTopic>(&record)) {
    provided_.erase(deleted->topic);
    publish_provider_status(deleted->topic, false, true);
    forget_deletion(deleted->topic);
  } else if (std::holds_alternative<Leader>(record)) {
    forget_deletions();
  }
}

void OwnershipNotifier::on_removed(const Record& record, Removal removal) {
  if (const auto* ownership = std::get_if<Ownership>(&record)) {
    // In a handover the topic is never without an owner, so only the new owner is reported.
    if (removal.replaced) return;
    publish_owner_change(*ownership, {});
    update_provided(ownership->topic);
  } else if (const auto* subscribed = std::get_if<SubscriptionRecord>(&record)) {
    if (subscribed->match == wamp::Match::exact) forget_deletion(subscribed->pattern);
  }
}

void OwnershipNotifier::on_lease_changed() {
  for (const Ownership* ownership : membership_.state().all<Ownership>())
    update_provided(ownership->topic);
  forget_deletions();
}

// A node without a lease cannot count on any provider, so it reports topics as not provided.
void OwnershipNotifier::update_provided(const std::string& topic) {
  const ClusterState& state = membership_.state();
  const bool provided = membership_.holds_lease() && state.find(DeletedTopic{topic}) == nullptr &&
                        !state.all<Ownership>(keys_of_owners(topic)).empty();
  if (provided ? provided_.insert(topic).second : provided_.erase(topic) > 0)
    publish_provider_status(topic, provided);
}

void OwnershipNotifier::publish_provider_status(const std::string& topic, bool provided,
                                                bool deleted) {
  const realm::Subscription* subscription = broker_.find(wamp::Match::exact, topic);
  if (subscription == nullptr || subscription->local == 0) return;
  listen::notify_subscribers(broker_, *subscription,
                             listen::provider_event_args(topic, provided, deleted));
}

void OwnershipNotifier::publish_owner_change(const Ownership& ownership, SessionId owner) {
  if (!broker_.has_subscribers(listen::kOnOwner)) return;
  broker_.publish_meta_locally(
      listen::kOnOwner,
      listen::owner_event_args(ownership.topic, ownership.group, owner, ownership.epoch));
}

// The leader removes a DeletedTopic record once the topic has no subscribers left.
void OwnershipNotifier::forget_deletion(const std::string& topic) {
  if (membership_.state().find(DeletedTopic{topic}) != nullptr && membership_.term() != 0 &&
      broker_.find(wamp::Match::exact, topic) == nullptr) {
    membership_.remove(DeletedTopic{topic}, EndReason::unwanted);
  }
}

// A topic's last subscriber may have left while there was no leader.
void OwnershipNotifier::forget_deletions() {
  for (const DeletedTopic* deleted : membership_.state().all<DeletedTopic>())
    forget_deletion(deleted->topic);
}

}  // namespace spillway::cluster
