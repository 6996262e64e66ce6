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

realm::Decision Fence::check_publication(const realm::Session& session, std::string_view uri) {
  if (!listeners_by_session_.contains(session.id)) return realm::Allow{};

  if (const Topic* topic = demand_index_.find(uri)) {
    bool is_claiming = false;
    for (const Assignment& assignment : topic->assignments) {
      if (belongs_to(assignment.owner, session)) return realm::Allow{};
      is_claiming = is_claiming ||
                    (assignment.is_claimed() && belongs_to(assignment.offer->listener, session));
    }
    if (is_claiming) return realm::Defer{};
    if (!is_exclusive(*topic)) return realm::Allow{};
  } else if (realm_.broker().find(wamp::Match::exact, uri) == nullptr) {
    return realm::Allow{};
  }
  return check_patterns(session, uri);
}

// The assignments alone do not tell, because a listener's scan may not have reached this topic yet.
realm::Decision Fence::check_patterns(const realm::Session& session, std::string_view uri) {
  const realm::Subscription* subscription = realm_.broker().find(wamp::Match::exact, uri);
  const bool has_turn = has_turn_ == session.id && turn_budget_ > 0;
  WorkUnits spent = 0;
  for (const auto& [id, listener] : listeners_by_session_.at(session.id)) {
    const ListenerPool& pool = listener->pool;
    std::optional<bool> matches;
    if (subscription != nullptr && !pool.pattern.match())
      matches = demand_index_.known_match(pool, *subscription);
    if (!matches) {
      const WorkUnits cost = match_cost(pool.pattern, uri);
      spent += cost;
      if (spent > kInlineMatchBudget && !has_turn) return await_turn(session.id);
      turn_budget_ -= has_turn ? cost : 0;
      matches = pool.pattern.matches(uri);
    }
    if (!*matches) continue;
    ++listener->fenced;
    return not_owner_of(uri);
  }
  return realm::Allow{};
}

realm::Defer Fence::await_turn(SessionId session) {
  if (!waiting_.insert(session).second) return {};
  turns_.push_back(session);
  if (turns_.size() == 1) task_queue_.add([this](WorkUnits& budget) { return give_turn(budget); });
  return {};
}

bool Fence::give_turn(WorkUnits& budget) {
  has_turn_ = turns_.front();
  waiting_.erase(has_turn_);
  turn_budget_ = budget;
  realm_.retry_deferred(has_turn_);
  budget = turn_budget_;
  has_turn_ = {};
  turns_.pop_front();
  return !turns_.empty();
}

}  // namespace spillway::listen
