#include "cluster/sessions/history_sync.hpp"

#include "cluster/packing.hpp"

// The order of these fields is part of the links' format. A later release may add to their end.
namespace spillway::realm {

static auto fields_of(SessionLabel& it) {
  return std::tie(it.session, it.authid, it.authrole, it.peer, it.node, it.is_anonymous);
}
static auto fields_of(SessionTraffic& it) {
  return std::tie(it.received, it.received_bytes, it.sent, it.dropped, it.unconfirmed);
}
static auto fields_of(EndedSession& it) {
  return std::tie(it.who, it.joined_ms, it.ended_ms, it.reason, it.message, it.parked, it.traffic);
}
static auto fields_of(SlowEpisode& it) {
  return std::tie(it.who, it.id, it.began_ms, it.ended_ms, it.limit, it.cause, it.outcome,
                  it.dropped);
}

}  // namespace spillway::realm

namespace spillway::cluster {
namespace {

using realm::EndedSession;
using realm::SlowEpisode;

template <class HistoryRecord>
std::string pack_history(const HistoryRecord& record) {
  Packer out;
  out.put(record);
  return std::move(out.bytes);
}

template <class HistoryRecord>
HistoryRecord unpack_history(wire::Reader& fields) {
  Unpacker in(fields.text());
  auto record = in.next<HistoryRecord>();
  fields.require(in.is_intact());
  return record;
}

// A later release may have more limits, causes or outcomes.
bool has_known_names(const SlowEpisode& episode) {
  return episode.limit.value_or(policy::LimitKind{}) <= policy::LimitKind::disk_stalled &&
         episode.cause <= policy::BacklogCause::transport &&
         episode.outcome <= SlowEpisode::Outcome::parked;
}

}  // namespace

HistorySync::HistorySync(const Environment& environment, Membership& membership, PeerLinks& links)
    : realm_(environment.realm),
      history_(environment.realm.history()),
      membership_(membership),
      links_(links) {
  history_.set_replica(*this, [now = environment.time_of_day] { return now() / 1000; });
  membership.add_observer(*this);
  links.add_observer(*this);
  links.handle(LinkMessage::ended_session, [this](PeerLink& /*link*/, wire::Reader& fields) {
    history_.merge(unpack_history<EndedSession>(fields));
  });
  links.handle(LinkMessage::slow_episode, [this](PeerLink& /*link*/, wire::Reader& fields) {
    auto episode = unpack_history<SlowEpisode>(fields);
    if (has_known_names(episode)) history_.merge(std::move(episode));
  });
}

void HistorySync::share(const EndedSession& ended) {
  const std::string bytes = pack_history(ended);
  for (const auto& [member, link] : links_.all()) link->send(LinkMessage::ended_session, bytes);
}

void HistorySync::share(const SlowEpisode& episode) {
  const std::string bytes = pack_history(episode);
  for (const auto& [member, link] : links_.all()) link->send(LinkMessage::slow_episode, bytes);
}

void HistorySync::on_link_opened(PeerLink& link) {
  for (const auto& [position, ended] : history_.ended().all()) {
    link.send(LinkMessage::ended_session, pack_history(ended));
  }
  for (const auto& [position, episode] : history_.past_episodes().all()) {
    link.send(LinkMessage::slow_episode, pack_history(episode));
  }
  for (const auto& [session, open] : history_.open_episodes()) {
    if (open.is_own()) {
      link.send(LinkMessage::slow_episode, pack_history(open.episode));
    }
  }
}

// A node that was taken for dead brings its sessions back.
void HistorySync::on_added(const Record& record) {
  if (const auto* stored = std::get_if<SessionRecord>(&record)) {
    history_.forget_remote_end(stored->session);
  }
}

void HistorySync::on_removed(const Record& record, Removal /*removal*/) {
  if (const auto* member = std::get_if<Member>(&record)) {
    last_removed_node_ = member->node;
    history_.close_episodes_of(member->node);
  }
  // A node that is itself out of the cluster has only lost sight of the others' sessions.
  if (!membership_.is_member()) return;
  const auto* stored = std::get_if<SessionRecord>(&record);
  const realm::Session* session = stored == nullptr ? nullptr : realm_.find(stored->session);
  if (session == nullptr || !session->remote || session->parked) return;
  if (const Member* member = membership_.state().find(Member{stored->member})) {
    history_.record_remote_end(*session, member->node, realm::end_reason::kUnknown);
  } else {
    history_.record_remote_end(*session, last_removed_node_, realm::end_reason::kNodeLost);
  }
}

void HistorySync::on_node_joined() {
  for (realm::Session* session : realm_.sessions()) {
    if (session->remote) session->joined_at = realm::Session::kUnknownTime;
  }
}

}  // namespace spillway::cluster
