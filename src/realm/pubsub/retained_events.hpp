// The latest retained event of each topic, for subscribers that ask with get_retained. Owned by the
// realm's thread.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "policy/limits.hpp"
#include "realm/pubsub/publication.hpp"
#include "wamp/match/uri.hpp"

namespace spillway::realm {

class RetainedEvents {
 public:
  // A topic keeps one event per recipient filter. Beyond this many filtered events, the oldest is
  // dropped.
  static constexpr std::size_t kMaxFilters = 16;
  // The recipient filters of this many dropped events are remembered. Beyond that, the topic's
  // unfiltered event is no longer sent to any session.
  static constexpr std::size_t kMaxSuperseded = 1024;

  enum class Outcome : std::uint8_t {
    kept,
    displaced,  // kept, but an event with another recipient filter was dropped
    full,       // not kept; the topic's earlier events were dropped as stale
  };

  explicit RetainedEvents(const policy::Limits& limits) : limits_(limits) {}

  // An unfiltered event replaces all events of its topic. A filtered event replaces only the event
  // with the same recipient filter. The event is not sent to sessions that a filter in
  // `superseded_for` allows.
  Outcome keep(const Publication& publication, std::vector<RecipientFilter> superseded_for = {});
  void forget(std::string_view topic);
  void forget_all() {
    events_.clear();
    bytes_ = 0;
  }

  std::size_t bytes() const { return bytes_; }

  // For each matching topic, visits the latest event that the session may receive.
  void for_each(const Session& session, wamp::Match match, std::string_view pattern,
                const std::function<void(const Publication&)>& visit) const;

 private:
  struct Event {
    PublicationId id;
    wamp::OwnedPayload payload;
    RecipientFilter recipient_filter;
    Value details;
    std::size_t bytes = 0;
    // Only in an unfiltered event: the filters of later events that were dropped. This event is
    // stale for the sessions that they allow.
    std::vector<RecipientFilter> superseded_for;
  };

  // Drops the oldest filtered event.
  void displace_oldest(std::vector<Event>& events);

  const policy::Limits& limits_;
  std::map<std::string, std::vector<Event>, std::less<>> events_;  // oldest first
  std::size_t bytes_ = 0;
};

}  // namespace spillway::realm
