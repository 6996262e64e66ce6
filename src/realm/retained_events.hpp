// The latest retained event of each topic, for subscribers that come later. It belongs to the
// realm's thread.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "policy/limits.hpp"
#include "realm/publication.hpp"
#include "realm/refusal.hpp"
#include "wamp/uri.hpp"

namespace spillway::realm {

class RetainedEvents {
 public:
  // Of one topic, beside its event for everyone. Past it the oldest goes.
  static constexpr std::size_t kMostAudiences = 16;

  explicit RetainedEvents(const policy::Limits& limits) : limits_(limits) {}

  // An event for everyone replaces all of its topic, and any other the one for the same audience.
  std::optional<Refusal> keep(const Publication& publication);
  void forget(std::string_view topic);
  void forget_all() {
    events_.clear();
    bytes_ = 0;
  }

  // Of each matching topic, the latest event that the session is eligible for.
  void for_each(const Session& session, wamp::Match match, std::string_view pattern,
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
  std::map<std::string, std::vector<Event>, std::less<>> events_;  // oldest first
  std::size_t bytes_ = 0;
};

}  // namespace spillway::realm
