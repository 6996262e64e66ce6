#include "realm/retained_events.hpp"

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

  const auto replaced = events_.find(publication.topic);
  const std::size_t others = bytes_ - (replaced == events_.end() ? 0 : replaced->second.bytes);
  if (others + event.bytes > limits_.max_retained) {
    return Refusal{
        error::kLimitExceeded,
        fmt::format("a realm may retain {} bytes of events (max_retained)", limits_.max_retained)};
  }
  bytes_ = others + event.bytes;
  events_.insert_or_assign(std::string(publication.topic), std::move(event));
  return std::nullopt;
}

void RetainedEvents::forget(std::string_view topic) {
  const auto found = events_.find(topic);
  if (found == events_.end()) return;
  bytes_ -= found->second.bytes;
  events_.erase(found);
}

void RetainedEvents::for_each(wamp::Match match, std::string_view pattern,
                              const std::function<void(const Publication&)>& visit) const {
  // Every match begins with the pattern's literal head.
  std::string_view head = pattern;
  if (match == wamp::Match::wildcard) {
    head = pattern.starts_with('.') ? "" : pattern.substr(0, pattern.find(".."));
  }
  for (auto at = events_.lower_bound(head); at != events_.end() && at->first.starts_with(head);
       ++at) {
    const auto& [topic, event] = *at;
    if (wamp::matches(match, pattern, topic)) {
      visit({event.id, topic, event.payload.view(), {}, &event.audience, event.details});
    }
    if (match == wamp::Match::exact) return;
  }
}

}  // namespace spillway::realm
