// The request filter that stops a provider from publishing to a wanted topic that it does not own.
// Owned by the realm's thread.
#pragma once

#include <deque>
#include <unordered_set>

#include "listen/demand_index.hpp"
#include "realm/realm.hpp"
#include "realm/request_filter.hpp"

namespace spillway::listen {

realm::WampError not_owner_of(std::string_view topic);

class Fence final : public realm::RequestFilter {
 public:
  Fence(realm::Realm& realm, SlicedTaskQueue& task_queue,
        const ListenersBySession& listeners_by_session, const DemandIndex& demand_index)
      : realm_(realm),
        task_queue_(task_queue),
        listeners_by_session_(listeners_by_session),
        demand_index_(demand_index) {}

  realm::Decision check(realm::Session& session, const realm::AccessRequest& request) override {
    if (listeners_by_session_.empty()) [[likely]] {
      return realm::Allow{};
    }
    return request.action == realm::Action::publish ? check_publication(session, request.uri)
                                                    : realm::Allow{};
  }

 private:
  realm::Decision check_publication(const realm::Session& session, std::string_view uri);
  realm::Decision check_patterns(const realm::Session& session, std::string_view uri);
  // Defers a publication whose check is costly to a slice of the task queue.
  realm::Defer await_turn(SessionId session);
  bool give_turn(WorkUnits& budget);

  realm::Realm& realm_;
  SlicedTaskQueue& task_queue_;
  const ListenersBySession& listeners_by_session_;
  const DemandIndex& demand_index_;
  std::deque<SessionId> turns_;
  std::unordered_set<SessionId> waiting_;  // the same sessions
  SessionId has_turn_{};
  WorkUnits turn_budget_ = 0;
};

}  // namespace spillway::listen
