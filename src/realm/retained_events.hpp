// The latest retained event of each topic, for subscribers that come later. It belongs to the
// realm's thread.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "policy/limits.hpp"
#include "realm/publication.hpp"
#include "realm/refusal.hpp"
#include "wamp/uri.hpp"

namespace spillway::realm {

class RetainedEvents {
 public:
  explicit RetainedEvents(const policy::Limits& limits) : limits_(limits) {}

  // Replaces the topic's event, unless that would pass a limit.
  std::optional<Refusal> keep(const Publication& publication);
  void forget(std::string_view topic);

  // In the order of their topics. Their details say that they are retained.
  void for_each(wamp::Match match, std::string_view pattern,
                const std::function<void(const Publication&)>& visit) const;

 private:
  struct Event {
    PublicationId id;
    wamp::OwnedPayload payload;
    Audience audience;
    Value details;
    std::size_t bytes;
  };

  const policy::Limits& limits_;
  std::map<std::string, Event, std::less<>> events_;
  std::size_t bytes_ = 0;
};

}  // namespace spillway::realm
