#include "cluster/sessions/retained_event_sync.hpp"

namespace spillway::cluster {

RetainedEventSync::RetainedEventSync(const Environment& environment, Membership& membership,
                                     ReplicationBarrier& barrier)
    : realm_(environment.realm), membership_(membership), barrier_(barrier) {
  membership.add_observer(*this);
}

void RetainedEventSync::retain(const realm::Publication& publication) {
  RetainedRecord event{
      std::string(publication.topic), publication.id, wamp::OwnedPayload(publication.payload),
      publication.recipient_filter == nullptr ? Value() : publication.recipient_filter->to_value(),
      publication.details};
  if (event.audience.is_null()) {
    const std::string keys = keys_of_retained(event.topic);
    auto at = unsettled_.lower_bound(keys);
    while (at != unsettled_.end() && at->first.starts_with(keys)) at = unsettled_.erase(at);
  }
  unsettled_[key_of(event)] = event;
  propose(publication.publisher, {StateEntry::Verb::add, std::move(event)});
}

void RetainedEventSync::forget(const realm::Publication& publication) {
  const std::string topic(publication.topic);
  const std::string keys = keys_of_retained(topic);
  std::vector<Value> audiences = logged_audiences(topic);
  for (auto at = unsettled_.lower_bound(keys);
       at != unsettled_.end() && at->first.starts_with(keys); at = unsettled_.erase(at)) {
    if (membership_.is_member()) audiences.push_back(at->second.audience);
  }
  remove(topic, audiences, publication.publisher);
}

void RetainedEventSync::remove(const std::string& topic, const std::vector<Value>& audiences,
                               SessionId publisher) {
  if (audiences.empty()) return;
  for (const Value& audience : audiences) {
    propose(publisher, {StateEntry::Verb::remove,
                        RetainedRecord{.topic = topic, .audience = audience}, EndReason::deleted});
  }
  ProposalId& last = outdated_[topic];
  removals_.erase(last);
  last = membership_.is_member() ? membership_.log().proposed() : 0;
  if (last != 0) removals_[last] = topic;
}

void RetainedEventSync::propose(SessionId publisher, StateEntry entry) {
  if (realm::Session* session = realm_.find(publisher)) {
    barrier_.propose(*session, std::move(entry));
  } else {
    membership_.propose(std::move(entry));
  }
}

void RetainedEventSync::on_added(const Record& record) {
  const auto* event = std::get_if<RetainedRecord>(&record);
  if (event == nullptr) return;
  const auto own = unsettled_.find(key_of(record));
  const bool is_own = own != unsettled_.end() && own->second.publication == event->publication;
  if (is_own) unsettled_.erase(own);
  if (outdated_.contains(event->topic)) return;
  const auto outcome = keep(*event);
  // The outcome for this node's own event was already reported when it was published.
  if (!is_own || outcome == realm::RetainedEvents::Outcome::full) {
    realm_.broker().report_retention(event->topic, outcome);
  }
  keep_own(keys_of_retained(event->topic));
}

// Once the removals are applied, any event left for the topic is new, and so is kept.
void RetainedEventSync::on_applied(ProposalId proposal_id, Position /*position*/) {
  while (!removals_.empty() && removals_.begin()->first <= proposal_id) {
    const std::string topic = std::move(removals_.extract(removals_.begin()).mapped());
    outdated_.erase(topic);
    keep_logged(keys_of_retained(topic));
    keep_own(keys_of_retained(topic));
  }
}

void RetainedEventSync::on_removed(const Record& record, Removal removal) {
  const auto* event = std::get_if<RetainedRecord>(&record);
  if (event == nullptr || removal.why != EndReason::deleted) return;
  realm_.broker().retained().forget(event->topic);
  keep_own(keys_of_retained(event->topic));
}

// Rebuilds from scratch, since a topic may have been deleted while this node was not a member.
void RetainedEventSync::on_node_joined() {
  realm_.broker().retained().forget_all();
  removals_.clear();
  for (const auto& [topic, proposal] : std::exchange(outdated_, {})) {
    remove(topic, logged_audiences(topic), {});
  }
  keep_logged(keys_of_kind<RetainedRecord>());
  keep_own({});
  for (const auto& [key, event] : unsettled_) membership_.add(event);
}

std::vector<Value> RetainedEventSync::logged_audiences(std::string_view topic) const {
  std::vector<Value> audiences;
  for (const RetainedRecord* event :
       membership_.state().all<RetainedRecord>(keys_of_retained(topic))) {
    audiences.push_back(event->audience);
  }
  return audiences;
}

realm::RetainedEvents::Outcome RetainedEventSync::keep(const RetainedRecord& event) {
  const auto audience = realm::RecipientFilter::from(event.audience);
  realm::RetainedEvents& retained = realm_.broker().retained();
  std::vector<realm::RecipientFilter> superseded_for;
  for (const Value& lists : event.superseded_for) {
    auto other = realm::RecipientFilter::from(lists);
    superseded_for.push_back(other ? std::move(*other) : realm::RecipientFilter{});
  }
  if (event.is_superseded) superseded_for.emplace_back();  // everyone
  if (audience) {
    return retained.keep(
        {event.publication, event.topic, event.payload.view(), {}, &*audience, event.details},
        std::move(superseded_for));
  }
  retained.forget(event.topic);
  return realm::RetainedEvents::Outcome::full;
}

void RetainedEventSync::keep_logged(const std::string& keys) {
  for (const RetainedRecord* event : membership_.state().all<RetainedRecord>(keys)) {
    if (!outdated_.contains(event->topic)) keep(*event);
  }
}

// Key order is safe: a topic's event without a recipient list is its oldest, and sorts first.
void RetainedEventSync::keep_own(const std::string& keys) {
  for (auto at = unsettled_.lower_bound(keys);
       at != unsettled_.end() && at->first.starts_with(keys); ++at) {
    keep(at->second);
  }
}

}  // namespace spillway::cluster
