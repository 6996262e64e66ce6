#include "realm/pubsub/retained_events.hpp"

#include <algorithm>

namespace spillway::realm {
namespace {

// Fixed overhead per event, so that many tiny events also reach the limit.
constexpr std::size_t kEventCost = 400;

std::size_t filter_cost(const RecipientFilter& filter) {
  return kEventCost + Value::to_cbor(filter.to_value()).size();
}

}  // namespace

RetainedEvents::Outcome RetainedEvents::keep(const Publication& publication,
                                             std::vector<RecipientFilter> superseded_for) {
  Event event{
      publication.id, wamp::OwnedPayload(publication.payload),
      publication.recipient_filter == nullptr ? RecipientFilter{} : *publication.recipient_filter,
      publication.details};
  event.details["retained"] = true;
  event.bytes = filter_cost(event.recipient_filter) + publication.topic.size() +
                publication.payload.size() + Value::to_cbor(event.details).size();
  for (const RecipientFilter& filter : superseded_for) event.bytes += filter_cost(filter);
  event.superseded_for = std::move(superseded_for);

  std::vector<Event>& events = events_[std::string(publication.topic)];
  std::erase_if(events, [&](const Event& old) {
    const bool is_replaced =
        event.recipient_filter.allows_all() || event.recipient_filter == old.recipient_filter;
    if (is_replaced) bytes_ -= old.bytes;
    return is_replaced;
  });
  bytes_ += event.bytes;
  events.push_back(std::move(event));

  const std::size_t unfiltered = events.front().recipient_filter.allows_all() ? 1 : 0;
  const bool has_too_many = events.size() - unfiltered > kMaxFilters;
  if (has_too_many) displace_oldest(events);
  if (bytes_ <= limits_.max_retained) return has_too_many ? Outcome::displaced : Outcome::kept;
  forget(publication.topic);
  return Outcome::full;
}

void RetainedEvents::displace_oldest(std::vector<Event>& events) {
  Event& first = events.front();
  const auto oldest = events.begin() + (first.recipient_filter.allows_all() ? 1 : 0);
  auto& superseded = first.superseded_for;
  const auto covers_oldest = [&](const RecipientFilter& filter) {
    return filter.allows_all() || filter == oldest->recipient_filter;
  };
  if (first.recipient_filter.allows_all() && std::ranges::none_of(superseded, covers_oldest)) {
    bytes_ -= first.bytes;
    if (superseded.size() < kMaxSuperseded) {
      superseded.push_back(std::move(oldest->recipient_filter));
    } else {
      // It stays counted, since a cluster's log holds it until it is replaced.
      for (const RecipientFilter& filter : superseded) first.bytes -= filter_cost(filter);
      superseded = std::vector<RecipientFilter>(1);
    }
    first.bytes += filter_cost(superseded.back());
    bytes_ += first.bytes;
  }
  bytes_ -= oldest->bytes;
  events.erase(oldest);
}

void RetainedEvents::forget(std::string_view topic) {
  const auto found = events_.find(topic);
  if (found == events_.end()) return;
  for (const Event& event : found->second) bytes_ -= event.bytes;
  events_.erase(found);
}

void RetainedEvents::for_each(const Session& session, wamp::Match match, std::string_view pattern,
                              const std::function<void(const Publication&)>& visit) const {
  // Every matching topic starts with the pattern's literal prefix.
  std::string_view head = pattern;
  if (match == wamp::Match::wildcard) {
    head = pattern.starts_with('.') ? "" : pattern.substr(0, pattern.find(".."));
  }
  for (auto at = events_.lower_bound(head); at != events_.end() && at->first.starts_with(head);
       ++at) {
    const auto& [topic, events] = *at;
    const auto latest = std::find_if(events.rbegin(), events.rend(), [&](const Event& event) {
      return event.recipient_filter.allows(session) &&
             std::none_of(event.superseded_for.begin(), event.superseded_for.end(),
                          [&](const RecipientFilter& recipient_filter) {
                            return recipient_filter.allows(session);
                          });
    });
    if (latest != events.rend() && wamp::matches(match, pattern, topic)) {
      visit({latest->id, topic, latest->payload.view(), {}, nullptr, latest->details});
    }
    if (match == wamp::Match::exact) return;
  }
}

}  // namespace spillway::realm
