#include "realm/listen/fence.hpp"

#include "policy/log.hpp"
#include "realm/listen/notices.hpp"

namespace spillway::realm::listen {
namespace {

bool is_of(const Listener* listener, const Session& session) {
  return listener != nullptr && &listener->session == &session;
}

// An owner that lingers still has the topic to itself.
bool is_contested(const Topic& topic) {
  if (topic.deleted) return false;
  return topic.subscribers() > 0 || topic.has_owner() ||
         std::ranges::any_of(topic.seats, &Seat::is_standing);
}

}  // namespace

Refusal not_owner_of(std::string_view topic) {
  return {kNotOwner, "this session listens for " + quote(topic) + " and does not own it"};
}

Decision Fence::check_publication(const Session& session, std::string_view uri) const {
  const auto listeners = roster_.find(session.id);
  if (listeners == roster_.end()) return Allow{};

  if (const Topic* topic = directory_.find(uri)) {
    bool is_claiming = false;
    for (const Seat& seat : topic->seats) {
      if (is_of(seat.owner, session)) return Allow{};
      is_claiming = is_claiming || (seat.is_claimed() && is_of(seat.offer->listener, session));
    }
    if (is_claiming) return Later{};
    if (!is_contested(*topic)) return Allow{};
  } else if (broker_.find(wamp::Match::exact, uri) == nullptr) {
    return Allow{};
  }

  // By its patterns and not by the seats, which a new listener may not have reached yet.
  for (const auto& [id, listener] : listeners->second) {
    if (!listener->pool.pattern.matches(uri)) continue;
    ++listener->fenced;
    return not_owner_of(uri);
  }
  return Allow{};
}

}  // namespace spillway::realm::listen
