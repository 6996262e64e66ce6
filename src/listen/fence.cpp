#include "listen/fence.hpp"

#include "base/log.hpp"
#include "listen/listen_events.hpp"

namespace spillway::listen {
namespace {

bool belongs_to(const ProviderListener* listener, const realm::Session& session) {
  return listener != nullptr && &listener->session == &session;
}

// Whether only an owner may publish. A lingering owner still has that exclusive right.
bool is_exclusive(const Topic& topic) {
  if (topic.deleted) return false;
  return topic.subscribers() > 0 || topic.has_owner() ||
         std::ranges::any_of(topic.assignments, &Assignment::is_standing);
}

}  // namespace

realm::WampError not_owner_of(std::string_view topic) {
  return {kNotOwner, "this session listens for " + quote(topic) + " and does not own it"};
}

realm::Decision Fence::check_publication(const realm::Session& session,
                                         std::string_view uri) const {
  const auto listeners = listeners_by_session_.find(session.id);
  if (listeners == listeners_by_session_.end()) return realm::Allow{};

  if (const Topic* topic = demand_index_.find(uri)) {
    bool is_claiming = false;
    for (const Assignment& assignment : topic->assignments) {
      if (belongs_to(assignment.owner, session)) return realm::Allow{};
      is_claiming = is_claiming ||
                    (assignment.is_claimed() && belongs_to(assignment.offer->listener, session));
    }
    if (is_claiming) return realm::Defer{};
    if (!is_exclusive(*topic)) return realm::Allow{};
  } else if (broker_.find(wamp::Match::exact, uri) == nullptr) {
    return realm::Allow{};
  }

  // Check the session's patterns, not the assignments: a new listener's scan may not have reached
  // this topic yet.
  for (const auto& [id, listener] : listeners->second) {
    if (!listener->pool.pattern.matches(uri)) continue;
    ++listener->fenced;
    return not_owner_of(uri);
  }
  return realm::Allow{};
}

}  // namespace spillway::listen
