#include "cluster/sessions/retention.hpp"

#include "policy/log.hpp"

namespace spillway::cluster {

Retention::Retention(const Environment& environment, Membership& membership, Holdback& holdback)
    : realm_(environment.realm), membership_(membership), holdback_(holdback) {
  membership.add_part(*this);
}

void Retention::retain(const realm::Publication& publication) {
  Retained event{std::string(publication.topic), publication.id,
                 wamp::OwnedPayload(publication.payload),
                 publication.audience == nullptr ? Value() : publication.audience->to_value(),
                 publication.details};
  if (event.audience.is_null()) {
    const std::string keys = keys_of_retained(event.topic);
    auto at = unsettled_.lower_bound(keys);
    while (at != unsettled_.end() && at->first.starts_with(keys)) at = unsettled_.erase(at);
  }
  unsettled_[key_of(event)] = event;
  if (realm::Session* publisher = realm_.find(publication.publisher)) {
    holdback_.propose(*publisher, {Entry::Verb::add, std::move(event)});
  } else {
    membership_.add(std::move(event));
  }
}

void Retention::on_added(const Fact& fact) {
  const auto* event = std::get_if<Retained>(&fact);
  if (event == nullptr) return;
  const auto own = unsettled_.find(key_of(fact));
  if (own != unsettled_.end() && own->second.publication == event->publication)
    unsettled_.erase(own);
  keep(*event);
  keep_own(keys_of_retained(event->topic));
}

void Retention::on_removed(const Fact& fact, Removal removal) {
  const auto* event = std::get_if<Retained>(&fact);
  if (event == nullptr || removal.why != Ending::deleted) return;
  realm_.broker().retained().forget(event->topic);
  keep_own(keys_of_retained(event->topic));
}

// A topic may have been deleted while this node was away.
void Retention::on_entered() {
  realm_.broker().retained().forget_all();
  for (const Retained* event : membership_.state().all<Retained>()) keep(*event);
  keep_own({});
  for (const auto& [key, event] : unsettled_) membership_.add(event);
}

void Retention::keep(const Retained& event) {
  const auto audience = realm::Audience::from(event.audience);
  if (!audience) return;
  if (const auto refusal = realm_.broker().retained().keep(
          {event.publication, event.topic, event.payload.view(), {}, &*audience, event.details})) {
    spdlog::warn("realm {}: this node does not retain the event on {}: {}", realm_.settings().name,
                 quote(event.topic), refusal->message);
  }
}

// A topic's event for everyone is its oldest, and has the first key.
void Retention::keep_own(const std::string& keys) {
  for (auto at = unsettled_.lower_bound(keys);
       at != unsettled_.end() && at->first.starts_with(keys); ++at) {
    keep(at->second);
  }
}

}  // namespace spillway::cluster
