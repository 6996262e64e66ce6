#include "realm/session_tasks.hpp"

#include "realm/realm.hpp"

namespace spillway::realm {

void SessionTasks::run(Session& session, Task task) {
  hold(session);
  start([this, id = session.id, task = std::move(task)](WorkUnits& budget) {
    if (realm_.find(id) != nullptr && task(budget)) return true;
    release(id);
    return false;
  });
}

void SessionTasks::release(SessionId id) {
  Session* session = realm_.find(id);
  if (session == nullptr) return;
  session->awaits_task = false;
  // Not at once, because the realm may be dispatching this session's message.
  if (!session->deferred.empty()) queue_.defer([this, id] { realm_.retry_deferred(id); });
}

void SessionTasks::start(Task task) {
  for (WorkUnits budget = kSliceBudget / 4; budget > 0; --budget) {
    if (!task(budget)) return;
  }
  start_later(std::move(task));
}

}  // namespace spillway::realm
