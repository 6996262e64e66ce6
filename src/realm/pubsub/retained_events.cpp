#include "realm/pubsub/retained_events.hpp"

#include <algorithm>

namespace spillway::realm {
namespace {

// Fixed overhead per event, so that many tiny events also reach the limit.
constexpr std::size_t kEventCost = 400;

std::size_t filter_cost(const RecipientFilter& filter) {
  return kEventCost + Value::to_cbor(filter.to_value()).size();
}

// What every topic that matches the pattern starts with.
std::string_view literal_prefix(wamp::Match match, std::string_view pattern) {
  if (match != wamp::Match::wildcard) return pattern;
  return pattern.starts_with('.') ? "" : pattern.substr(0, pattern.find(".."));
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

  if (before_keep) before_keep(publication.topic);
  Topic& topic = topics_[std::string(publication.topic)];
  topic.done_for = last_scan_;
  std::vector<Event>& events = topic.events;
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
  const auto found = topics_.find(topic);
  if (found == topics_.end()) return;
  for (const Event& event : found->second.events) bytes_ -= event.bytes;
  topics_.erase(found);
}

RetainedEvents::Scan RetainedEvents::begin_scan(Session& session, wamp::Match match,
                                                std::string_view pattern) {
  return {session, match, pattern, ++last_scan_, std::string(literal_prefix(match, pattern))};
}

bool RetainedEvents::advance(Scan& scan,
                             const std::function<bool(const Publication*)>& visit) const {
  const std::string_view prefix = literal_prefix(scan.match, scan.pattern);
  bool goes_on = true;
  for (auto at = topics_.lower_bound(scan.next);
       at != topics_.end() && at->first.starts_with(prefix); ++at) {
    if (!goes_on) {
      scan.next = at->first;
      return true;
    }
    const auto event = event_for(scan, at->first, at->second);
    goes_on = visit(event ? &*event : nullptr);
    if (scan.match == wamp::Match::exact) break;
  }
  return false;
}

void RetainedEvents::catch_up(std::string_view topic,
                              const std::function<std::vector<const Scan*>()>& scans,
                              const std::function<void(const Scan&, const Publication&)>& visit) {
  const auto found = topics_.find(topic);
  if (found == topics_.end() || found->second.done_for == last_scan_) return;
  for (const Scan* scan : scans()) {
    if (topic < scan->next) continue;
    if (const auto event = event_for(*scan, found->first, found->second)) visit(*scan, *event);
  }
  found->second.done_for = last_scan_;
}

std::optional<Publication> RetainedEvents::event_for(const Scan& scan, std::string_view name,
                                                     const Topic& topic) {
  if (topic.done_for >= scan.number || !wamp::matches(scan.match, scan.pattern, name)) {
    return std::nullopt;
  }
  const auto allows = [&](const RecipientFilter& filter) { return filter.allows(scan.session); };
  const auto latest =
      std::find_if(topic.events.rbegin(), topic.events.rend(), [&](const Event& event) {
        return allows(event.recipient_filter) && std::ranges::none_of(event.superseded_for, allows);
      });
  if (latest == topic.events.rend()) return std::nullopt;
  return Publication{latest->id, name, latest->payload.view(), {}, nullptr, latest->details};
}

}  // namespace spillway::realm
