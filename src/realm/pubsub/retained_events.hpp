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
    topics_.clear();
    bytes_ = 0;
  }

  std::size_t bytes() const { return bytes_; }

  // A walk over the topics of a pattern, which may be interrupted. It yields the events that were
  // retained when it began, provided that a topic's change is preceded by catch_up().
  struct Scan {
    Session& session;
    wamp::Match match;
    std::string_view pattern;
    std::uint64_t number;
    std::string next;  // the topics before it are done
  };
  Scan begin_scan(Session& session, wamp::Match match, std::string_view pattern);
  // Visits topics until `visit` returns false. It gets the latest event that the session may
  // receive, or null if there is none. Returns false if the scan is finished.
  bool advance(Scan& scan, const std::function<bool(const Publication*)>& visit) const;
  // Takes one topic out of turn, for each of the scans that would still have come to it.
  // No scan that exists will yield that topic afterwards.
  void catch_up(std::string_view topic, const std::function<std::vector<const Scan*>()>& scans,
                const std::function<void(const Scan&, const Publication&)>& visit);
  // Called before an event is kept.
  std::function<void(std::string_view topic)> before_keep;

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

  struct Topic {
    std::vector<Event> events;  // oldest first
    std::uint64_t done_for;     // the number of the last scan that must pass it by
  };

  static std::optional<Publication> event_for(const Scan& scan, std::string_view name,
                                              const Topic& topic);
  // Drops the oldest filtered event.
  void displace_oldest(std::vector<Event>& events);

  const policy::Limits& limits_;
  std::map<std::string, Topic, std::less<>> topics_;
  std::uint64_t last_scan_ = 0;
  std::size_t bytes_ = 0;
};

}  // namespace spillway::realm
