#include "cluster/listen/tidings.hpp"

#include "realm/listen/notices.hpp"

namespace spillway::cluster {

namespace listen = realm::listen;

Tidings::Tidings(const Environment& environment, Membership& membership)
    : broker_(environment.realm.broker()), membership_(membership) {
  environment.realm.add_observer(*this);
  membership.add_part(*this);
}

void Tidings::on_subscribe(realm::Session& session, const realm::Subscription& subscription) {
  if (session.remote || subscription.match != wamp::Match::exact ||
      !provided_.contains(subscription.pattern)) {
    return;
  }
  broker_.announce_privately(session, listen::kOnProvider,
                             listen::provider_status(subscription.pattern, true, false));
}

void Tidings::on_added(const Fact& fact) {
  if (const auto* ownership = std::get_if<Ownership>(&fact)) {
    tell_admins(*ownership, ownership->session);
    review(ownership->topic);
  } else if (const auto* deleted = std::get_if<Deleted>(&fact)) {
    provided_.erase(deleted->topic);
    tell(deleted->topic, false, true);
    forget_deletion(deleted->topic);
  } else if (std::holds_alternative<Leader>(fact)) {
    forget_deletions();
  }
}

void Tidings::on_removed(const Fact& fact, Removal removal) {
  if (const auto* ownership = std::get_if<Ownership>(&fact)) {
    // A handover leaves no moment without an owner to report.
    if (removal.replaced) return;
    tell_admins(*ownership, {});
    review(ownership->topic);
  } else if (const auto* subscribed = std::get_if<Subscribed>(&fact)) {
    if (subscribed->match == wamp::Match::exact) forget_deletion(subscribed->pattern);
  }
}

void Tidings::on_lease() {
  for (const Ownership* ownership : membership_.state().all<Ownership>()) review(ownership->topic);
  forget_deletions();
}

// A node that is cut off gets nothing from any provider, so it says so.
void Tidings::review(const std::string& topic) {
  const State& state = membership_.state();
  const bool provided = membership_.holds_lease() && state.find(Deleted{topic}) == nullptr &&
                        !state.all<Ownership>(keys_of_owners(topic)).empty();
  if (provided ? provided_.insert(topic).second : provided_.erase(topic) > 0) tell(topic, provided);
}

void Tidings::tell(const std::string& topic, bool provided, bool deleted) {
  const realm::Subscription* subscription = broker_.find(wamp::Match::exact, topic);
  if (subscription == nullptr || subscription->local == 0) return;
  listen::tell_subscribers(broker_, *subscription,
                           listen::provider_status(topic, provided, deleted));
}

void Tidings::tell_admins(const Ownership& ownership, SessionId owner) {
  if (!broker_.is_heard(listen::kOnOwner)) return;
  broker_.announce_here(listen::kOnOwner, listen::change_of_owner(ownership.topic, ownership.group,
                                                                  owner, ownership.epoch));
}

// A deletion needs remembering only while the topic has its old subscribers.
void Tidings::forget_deletion(const std::string& topic) {
  if (membership_.state().find(Deleted{topic}) != nullptr && membership_.term() != 0 &&
      broker_.find(wamp::Match::exact, topic) == nullptr) {
    membership_.remove(Deleted{topic}, Ending::unwanted);
  }
}

// A topic's last subscriber may have gone while nobody led.
void Tidings::forget_deletions() {
  for (const Deleted* deleted : membership_.state().all<Deleted>()) forget_deletion(deleted->topic);
}

}  // namespace spillway::cluster
