#include "realm/history/session_history.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "realm/realm.hpp"
#include "wamp/messages/random_id.hpp"

namespace spillway::realm {
namespace {

using Outcome = SlowEpisode::Outcome;

std::uint64_t system_clock_ms() {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  return static_cast<std::uint64_t>(now / std::chrono::milliseconds(1));
}

// Cuts between two characters of UTF-8.
std::string shortened(std::string_view text) {
  std::size_t size = std::min(text.size(), SessionHistory::kMaxText);
  const auto is_continuation = [](char byte) { return (byte & 0xc0) == 0x80; };
  while (size > 0 && size < text.size() && is_continuation(text[size])) --size;
  return std::string(text.substr(0, size));
}

std::uint64_t before(std::uint64_t time_ms, Duration age) {
  return time_ms -
         std::min(time_ms, static_cast<std::uint64_t>(age / std::chrono::milliseconds(1)));
}

bool is_ordinary_end(std::string_view why) {
  return why == reason::kGoodbyeAndOut || why == reason::kSystemShutdown ||
         why == end_reason::kConnectionLost || why == end_reason::kClientAborted ||
         why == end_reason::kHttpEnded;
}

}  // namespace

SessionHistory::SessionHistory(Realm& realm) : realm_(realm), wall_clock_(system_clock_ms) {
  realm.add_observer(*this);
}

void SessionHistory::set_replica(Replica& replica, std::function<std::uint64_t()> wall_clock) {
  replica_ = &replica;
  wall_clock_ = std::move(wall_clock);
}

SessionLabel SessionHistory::label_of(const Session& session) const {
  const ClusterHooks* cluster = realm_.cluster_hooks();
  return {session.id,
          shortened(session.identity.authid),
          shortened(session.identity.authrole),
          session.peer.info().address,
          std::string(cluster == nullptr ? "" : cluster->node_of(session)),
          session.identity.is_anonymous()};
}

EndedSession SessionHistory::end_of(const Session& session) const {
  EndedSession ended{.who = label_of(session), .ended_ms = now_ms()};
  if (session.joined_at != Session::kUnknownTime) {
    ended.joined_ms = before(ended.ended_ms, realm_.timers().now() - session.joined_at);
  }
  return ended;
}

void SessionHistory::record_end(const Session& session, const policy::CloseRequest& why,
                                bool parked) {
  EndedSession ended = end_of(session);
  ended.reason = shortened(why.reason.empty() ? end_reason::kClientAborted : why.reason);
  ended.message = shortened(why.message);
  ended.parked = parked;
  // The session's outbox knows nothing of what a resumable session's queue has lost.
  if (session.resumable != nullptr) {
    const policy::BacklogReport queue = session.resumable->report();
    ended.dropped_in_queue = parked ? queue.dropped : queue.undelivered();
  }
  ended.last_episode = close_episode(session.id, parked ? Outcome::parked : Outcome::left, {});
  remember(std::move(ended));
}

void SessionHistory::remember(EndedSession ended) {
  const std::uint64_t id = number(ended.who.session);
  auto forgotten = ended_.put(id, std::move(ended));
  if (!forgotten || forgotten->traffic || forgotten->is_second_hand()) return;
  if (unlogged_.size() == kMaxEnded) unlogged_.erase(unlogged_.begin());
  const SessionId session = forgotten->who.session;
  unlogged_.emplace(session, std::move(*forgotten));
}

void SessionHistory::record_traffic(SessionId id, const policy::BacklogReport& report,
                                    std::uint64_t undelivered) {
  auto unlogged = unlogged_.extract(id);
  EndedSession* ended = unlogged.empty() ? ended_.find(number(id)) : &unlogged.mapped();
  if (ended == nullptr) return;
  ended->traffic = {report.received.messages, report.received.bytes, report.sent,
                    report.dropped + ended->dropped_in_queue};
  if (report.unconfirmed) ended->traffic->unconfirmed = report.unconfirmed->events;
  log_end(*ended, undelivered);
  share(*ended);
  if (SlowEpisode* episode = episodes_.find(ended->last_episode)) {
    episode->dropped = ended->traffic->dropped;
    share(*episode);
  }
}

void SessionHistory::log_end(const EndedSession& ended, std::uint64_t undelivered) {
  SessionLog& log = realm_.log();
  const std::string why =
      quote(ended.reason) + (ended.message.empty() ? "" : ": " + quote(ended.message));
  if (undelivered > 0) {
    log.warn(ended.who, "ended with {} events undelivered: {}", undelivered, why);
  } else if (is_ordinary_end(ended.reason)) {
    log.debug(ended.who, "left: {}", why);
  } else {
    log.info(ended.who, "was closed: {}", why);
  }
}

SessionHistory::OpenEpisode& SessionHistory::open_episode(const Session& session,
                                                          std::chrono::milliseconds age) {
  const auto [entry, is_new] = open_.try_emplace(session.id);
  if (is_new) {
    entry->second.episode = {label_of(session), wamp::random_id_number(), before(now_ms(), age)};
  }
  return entry->second;
}

std::uint64_t SessionHistory::close_episode(SessionId session, Outcome outcome,
                                            std::optional<std::uint64_t> dropped) {
  auto open = open_.extract(session);
  if (open.empty()) return 0;
  if (open.mapped().is_stalled) --stalled_count_;
  SlowEpisode& episode = open.mapped().episode;
  episode.outcome = outcome;
  episode.ended_ms = std::max(now_ms(), episode.began_ms);
  episode.dropped = dropped;
  if (dropped) share(episode);
  const std::uint64_t id = episode.id;
  episodes_.put(id, std::move(episode));
  return id;
}

void SessionHistory::on_slow(Session& session, policy::LimitKind limit,
                             const policy::BacklogReport& report) {
  if (session.remote || session.parked) return;
  OpenEpisode& open = open_episode(session, report.oldest);
  open.is_slow = true;
  open.episode.limit = limit;
  if (!open.is_stalled) open.episode.cause = report.cause;
  share(open.episode);
}

void SessionHistory::on_recovered(Session& session, std::uint64_t dropped) {
  const auto found = open_.find(session.id);
  if (found == open_.end() || session.remote) return;
  OpenEpisode& open = found->second;
  open.is_slow = false;
  open.dropped += dropped;
  if (!open.is_stalled) close_episode(session.id, Outcome::recovered, open.dropped);
}

void SessionHistory::on_evicted(Session& session, policy::LimitKind why, std::uint64_t dropped) {
  if (session.remote || session.parked) return;
  open_episode(session, {}).episode.limit = why;
  close_episode(session.id, Outcome::evicted, dropped);
}

void SessionHistory::record_stall(const Session& session, bool stalled,
                                  policy::Unconfirmed unconfirmed) {
  if (!stalled && !open_.contains(session.id)) return;
  OpenEpisode& open = open_episode(session, unconfirmed.age);
  if (std::exchange(open.is_stalled, stalled) == stalled) return;
  if (stalled) {
    ++stalled_count_;
    open.episode.cause = policy::BacklogCause::transport;
    share(open.episode);
  } else {
    --stalled_count_;
    if (!open.is_slow) close_episode(session.id, Outcome::recovered, open.dropped);
  }
}

// The session's own node sends the true outcome, unless it has died.
void SessionHistory::on_leave(Session& session) {
  if (session.remote) close_episode(session.id, Outcome::left, {});
}

void SessionHistory::merge(EndedSession ended) {
  const std::uint64_t id = number(ended.who.session);
  const EndedSession* known = ended_.find(id);
  if (known != nullptr && (!known->is_second_hand() || ended.is_second_hand())) return;
  if (ended.is_second_hand() && realm_.find(ended.who.session) != nullptr) return;
  remember(std::move(ended));
}

// An episode can arrive before the shared log has brought its session.
void SessionHistory::merge(SlowEpisode episode) {
  const SessionId session = episode.who.session;
  const std::uint64_t id = episode.id;
  const auto open = open_.find(session);
  const bool is_own = open != open_.end() && open->second.is_own();
  if (episode.outcome == Outcome::open) {
    if (is_own) return;
    episodes_.erase(id);
    open_[session].episode = std::move(episode);
    return;
  }
  if (open != open_.end() && open->second.episode.id == id) {
    // Another node has only lost sight of the session.
    if (is_own || !episode.dropped) return;
    open_.erase(open);
  }
  const SlowEpisode* known = episodes_.find(id);
  if (known == nullptr || !known->dropped) episodes_.put(id, std::move(episode));
}

void SessionHistory::record_remote_end(const Session& session, std::string node,
                                       std::string_view why) {
  if (ended_.find(number(session.id)) != nullptr) return;
  EndedSession ended = end_of(session);
  ended.who.node = std::move(node);
  ended.reason = why;
  remember(std::move(ended));
}

void SessionHistory::close_episodes_of(std::string_view node) {
  std::vector<SessionId> sessions;
  for (const auto& [session, open] : open_) {
    if (!open.is_own() && open.episode.who.node == node) sessions.push_back(session);
  }
  for (const SessionId session : sessions) close_episode(session, Outcome::left, {});
}

void SessionHistory::forget_remote_end(SessionId id) {
  const EndedSession* known = ended_.find(number(id));
  if (known != nullptr && known->is_second_hand()) ended_.erase(number(id));
}

}  // namespace spillway::realm
