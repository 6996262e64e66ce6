#include "realm/retained_events.hpp"

#include <span>

#include "policy/log.hpp"

namespace spillway::realm {
namespace {

// What an event costs beside its bytes, so that many tiny ones reach the limit too.
constexpr std::size_t kEventCost = 400;

}  // namespace

std::optional<Refusal> RetainedEvents::keep(const Publication& publication) {
  Event event{publication.id, wamp::OwnedPayload(publication.payload),
              publication.audience == nullptr ? Audience{} : *publication.audience,
              publication.details, kEventCost + publication.topic.size()};
  event.details["retained"] = true;
  event.bytes += publication.payload.args.size() + publication.payload.kwargs.size() +
                 Value::to_cbor({event.details, event.audience.to_value()}).size();

  const auto found = events_.find(publication.topic);
  const auto earlier = found == events_.end() ? std::span<Event>{} : found->second;
  std::vector<Event*> staying;
  std::size_t others = bytes_;
  for (std::size_t count = earlier.size(); count > 0; --count) {
    Event& old = earlier[count - 1];
    if (event.audience.is_everyone() || event.audience == old.audience ||
        (staying.size() + 1 >= kMostAudiences && !old.audience.is_everyone())) {
      others -= old.bytes;
    } else {
      staying.push_back(&old);
    }
  }
  if (others + event.bytes > limits_.max_retained) {
    return Refusal{
        error::kLimitExceeded,
        fmt::format("a realm may retain {} bytes of events (max_retained)", limits_.max_retained)};
  }
  bytes_ = others + event.bytes;
  std::vector<Event> events;
  events.reserve(staying.size() + 1);
  for (; !staying.empty(); staying.pop_back()) events.push_back(std::move(*staying.back()));
  events.push_back(std::move(event));
  events_.insert_or_assign(std::string(publication.topic), std::move(events));
  return std::nullopt;
}

void RetainedEvents::forget(std::string_view topic) {
  const auto found = events_.find(topic);
  if (found == events_.end()) return;
  for (const Event& event : found->second) bytes_ -= event.bytes;
  events_.erase(found);
}

void RetainedEvents::for_each(const Session& session, wamp::Match match, std::string_view pattern,
                              const std::function<void(const Publication&)>& visit) const {
  // Every match begins with the pattern's literal head.
  std::string_view head = pattern;
  if (match == wamp::Match::wildcard) {
    head = pattern.starts_with('.') ? "" : pattern.substr(0, pattern.find(".."));
  }
  for (auto at = events_.lower_bound(head); at != events_.end() && at->first.starts_with(head);
       ++at) {
    const auto& [topic, events] = *at;
    const auto latest = std::find_if(events.rbegin(), events.rend(), [&](const Event& event) {
      return event.audience.admits(session);
    });
    if (latest != events.rend() && wamp::matches(match, pattern, topic)) {
      visit({latest->id, topic, latest->payload.view(), {}, nullptr, latest->details});
    }
    if (match == wamp::Match::exact) return;
  }
}

}  // namespace spillway::realm
