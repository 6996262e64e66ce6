// What a realm does when a session's outbox reports on its backlog, its checkpoints or its rate.
#include "base/log.hpp"
#include "realm/realm.hpp"

namespace spillway::realm {

using policy::CloseRequest;

CloseRequest eviction_for(policy::LimitKind reason) {
  return {CloseRequest::Kind::goodbye, std::string(reason::kSlowClient),
          fmt::format("this session's backlog ran into a limit: {}", policy::name_of(reason))};
}

void Realm::on_slow(SessionId id, policy::LimitKind limit, const policy::BacklogReport& report) {
  Session* session = find(id);
  if (session == nullptr || session->slow_queues++ > 0) return;
  for (Observer* observer : observers_) observer->on_slow(*session, limit, report);
}

void Realm::on_recovered(SessionId id, std::uint64_t dropped) {
  Session* session = find(id);
  if (session == nullptr || (session->is_slow() && --session->slow_queues > 0)) return;
  for (Observer* observer : observers_) observer->on_recovered(*session, dropped);
}

void Realm::on_evicted(SessionId id, policy::LimitKind reason, std::uint64_t dropped) {
  if (Session* session = find(id)) {
    for (Observer* observer : observers_) observer->on_evicted(*session, reason, dropped);
  }
  closed_sessions_.clear();
  if (Session* session = find_any(id)) end(*session, SessionEnd::closed, eviction_for(reason));
}

// No observer hears of it, because some end the sessions that are slow.
void Realm::on_stalled(SessionId id, bool stalled, policy::Unconfirmed unconfirmed) {
  const Session* session = find(id);
  if (session == nullptr) return;
  history_.record_stall(*session, stalled, unconfirmed);
  if (!stalled) return log_.info(*session, "is reading its events again");
  log_.warn(*session, "has stalled (unconfirmed events: {}, the oldest for {} ms)",
            unconfirmed.events, unconfirmed.age.count());
}

void Realm::evict(Session& session, policy::LimitKind reason) {
  const std::uint64_t dropped = session.resumable->report().undelivered();
  for (Observer* observer : observers_) observer->on_evicted(session, reason, dropped);
  close(session, eviction_for(reason));
}

Resumable* Realm::resumable_of(SessionId id) {
  const Session* session = find(id);
  return session == nullptr ? nullptr : session->resumable;
}

void Realm::on_confirmed(SessionId id, std::uint64_t checkpoint) {
  if (Resumable* resumable = resumable_of(id)) resumable->on_confirmed(checkpoint);
}

void Realm::on_backlog(SessionId id) {
  if (Resumable* resumable = resumable_of(id)) resumable->on_backlog();
}

void Realm::flush_events(SessionId id) {
  if (Resumable* resumable = resumable_of(id)) resumable->flush();
}

void Realm::on_congested(SessionId id, bool congested) {
  Session* session = find(id);
  if (session == nullptr) return;
  session->congested = congested;
  if (congested) return;
  resume_throttled_sources(*session);
  on_outbox_progress(*session);
}

void Realm::on_rate_limited(SessionId id, Duration delay) {
  message_sender_.counters().rate_limited += delay;
  if (Session* session = find(id)) session->rate_limited += delay;
}

// The report is queued after any on_congested() that the responses caused, so `congested` is
// current when the callback runs.
[[gnu::noinline]] void Realm::await_outbox(Session& session) {
  if (std::exchange(session.awaits_outbox, true)) return;
  session.peer.report_backlog([this, id = session.id](const policy::BacklogReport& /*report*/) {
    if (Session* waiting = find(id)) {
      waiting->awaits_outbox = false;
      on_outbox_progress(*waiting);
    }
  });
}

void Realm::on_outbox_progress(Session& session) {
  if (session.awaits_outbox || session.congested) return;
  if (std::exchange(session.response_bytes, 0) > kMaxResponseBytes) retry_deferred(session.id);
}

}  // namespace spillway::realm
