#include "cluster/resume/state_transfers.hpp"

#include "base/log.hpp"
#include "wamp/messages/options.hpp"
#include "wamp/messages/random_id.hpp"

namespace spillway::cluster {
namespace {

// How often a transfer looks for room on its link, and at its deadlines.
constexpr std::chrono::milliseconds kTransferTick{10};
// A link with this much unacknowledged takes no more records, so that they delay no event for long.
constexpr std::uint64_t kMaxQueuedRecords = std::uint64_t{1} << 20;

}  // namespace

bool StateTransfers::Transfer::has_room() const {
  const PeerLink* link = links.find(peer);
  return link != nullptr && link->queued_bytes() < kMaxQueuedRecords;
}

void StateTransfers::Transfer::write(resume::RecordType type, std::string_view bytes) {
  if (PeerLink* link = links.find(peer)) {
    link->send(LinkMessage::resume_record, key.view(), token, type, bytes);
  }
}

StateTransfers::StateTransfers(const Environment& environment, Membership& membership,
                               PeerLinks& links, const EventForwarder& events)
    : environment_(environment),
      registry_(environment.resumable_clients),
      membership_(membership),
      links_(links),
      events_(events),
      advance_ready_(environment, [this] {
        for (const resume::Key& key : std::exchange(ready_, {})) advance(key);
      }) {
  membership.add_observer(*this);
  links.add_observer(*this);
  links.handle(LinkMessage::resume_claim, std::bind_front(&StateTransfers::on_claim, this));
  links.handle(LinkMessage::resume_record, std::bind_front(&StateTransfers::on_record, this));
  const auto handle = [&](LinkMessage kind, auto change) {
    links.handle(kind, [this, change](PeerLink& link, wire::Reader& fields) {
      Transfer* transfer = find(fields);
      if (transfer == nullptr) return;
      change(*transfer, link.member(), fields);
      schedule(*transfer);
    });
  };
  handle(LinkMessage::resume_refusal, [](Transfer& transfer, MemberId, wire::Reader& fields) {
    transfer.refusal = fields.get<Outcome>();
  });
  handle(LinkMessage::resume_marker,
         [](Transfer& transfer, MemberId from, wire::Reader&) { transfer.marked.insert(from); });
  handle(LinkMessage::resume_abort,
         [](Transfer& transfer, MemberId, wire::Reader&) { transfer.has_failed = true; });
}

void StateTransfers::claim(const resume::Key& key, PeerLink& holder, Claim purpose) {
  const Transfer& transfer = add(key, wamp::random_id_number(), holder.member());
  holder.send(LinkMessage::resume_claim, key.view(), transfer.token, purpose);
}

void StateTransfers::on_claim(PeerLink& link, wire::Reader& fields) {
  const auto key = resume::Key::from(fields.text());
  const auto token = fields.get<std::uint64_t>();
  const auto purpose = fields.get<Claim>();
  const auto refuse = [&](Outcome outcome) {
    link.send(LinkMessage::resume_refusal, key.view(), token, outcome);
  };
  // Two nodes may ask each other to discard, and then neither may wait.
  if (const auto other = transfers_.find(key);
      other != transfers_.end() &&
      (purpose != Claim::discard || other->second.exporter || other->second.importer)) {
    return refuse(Outcome::busy);
  }
  resume::State* state = registry_.find(key);
  if (state == nullptr || (purpose == Claim::for_offer && state->session() != nullptr)) {
    return refuse(Outcome::absent);
  }
  if (purpose == Claim::discard || state->is_stale) {
    registry_.discard(*state);
    return refuse(Outcome::lost);
  }
  if (purpose == Claim::for_login) registry_.on_returned(*state);
  Transfer& transfer = add(key, token, link.member());
  state->extras().accepts_event = [this, key] { return !is_past_marker(key); };
  transfer.exporter.emplace(registry_, *state, transfer);
}

void StateTransfers::on_record(PeerLink& link, wire::Reader& fields) {
  wire::Reader again = fields;
  Transfer* transfer = find(fields);
  const auto type = fields.get<resume::RecordType>();
  const std::string_view bytes = fields.text();
  if (transfer == nullptr) {
    if (type != resume::RecordType::state) return;
    const std::string_view key = again.text();
    return link.send(LinkMessage::resume_abort, key, again.get<std::uint64_t>());
  }
  last_record_ = environment_.timers().now();
  if (type == resume::RecordType::state) return begin_import(*transfer, bytes);
  if (!transfer->importer) return;
  if (type != resume::RecordType::end_of_state) return transfer->importer->add_frame(type, bytes);
  transfer->end_reason = bytes;
  schedule(*transfer);
}

void StateTransfers::begin_import(Transfer& transfer, std::string_view record) {
  auto importer = resume::Importer::begin(
      registry_, record, [this, key = transfer.key] { return is_past_marker(key); });
  if (!importer) {
    spdlog::warn("realm {}: {}", environment_.realm_name(), importer.error().message);
    transfer.has_failed = true;
    return schedule(transfer);
  }
  const realm::Session& parked = *transfer.importer.emplace(std::move(*importer)).state()->parked();
  const Value details{{"token", transfer.token}, {"sender", transfer.peer}};
  membership_.propose(
      {StateEntry::Verb::update, SessionRecord{.session = parked.id,
                                               .authextra = wire::pack(details),
                                               .claims = wire::pack(parked.used_claims)}});
}

// Every node has applied the receiver's subscriptions by now, as they precede this entry.
void StateTransfers::on_updated(const SessionRecord& session_record) {
  if (session_record.transport != realm::kParkedTransport) return;
  const Value details = wire::unpack(session_record.authextra);
  const std::uint64_t token = wamp::uint_at(details, "token");
  for (const MemberId member :
       {MemberId{wamp::uint_at(details, "sender")}, session_record.member}) {
    if (PeerLink* link = links_.find(member)) {
      link->send(LinkMessage::resume_marker, session_record.resume_key, token);
    }
  }
  const auto own = transfers_.find(resume::Key::from(session_record.resume_key));
  if (own == transfers_.end() || own->second.token != token) return;
  // This node is left out, so its own events count as past the marker from now on.
  std::set<MemberId>& members = own->second.members.emplace();
  for (const auto& [member, link] : links_.all()) members.insert(member);
  schedule(own->second);
}

void StateTransfers::on_link_broken(PeerLink& link, PeerLinks::Break how) {
  if (how == PeerLinks::Break::silence) return;
  for (auto& [key, transfer] : transfers_) {
    if (transfer.peer == link.member() && !transfer.end_reason) transfer.has_failed = true;
  }
}

StateTransfers::Transfer* StateTransfers::find(wire::Reader& fields) {
  const auto found = transfers_.find(resume::Key::from(fields.text()));
  const auto token = fields.get<std::uint64_t>();
  return found != transfers_.end() && found->second.token == token ? &found->second : nullptr;
}

StateTransfers::Transfer& StateTransfers::add(const resume::Key& key, std::uint64_t token,
                                              MemberId peer) {
  if (!ticker_.running()) ticker_.start(kTransferTick);
  return transfers_.try_emplace(key, links_, key, token, peer, environment_.timers().now())
      .first->second;
}

void StateTransfers::schedule(const Transfer& transfer) {
  ready_.insert(transfer.key);
  advance_ready_.request();
}

bool StateTransfers::is_past_marker(const resume::Key& key) const {
  const Transfer& transfer = transfers_.at(key);
  const MemberId origin = events_.origin();
  return transfer.marked.contains(origin) ||
         (transfer.members && !transfer.members->contains(origin));
}

// A node that has left sends nothing more. If it left with events unsent, subscribers were told.
bool StateTransfers::has_all_markers(const Transfer& transfer) const {
  return transfer.members && std::ranges::all_of(*transfer.members, [&](MemberId member) {
           return transfer.marked.contains(member) || links_.find(member) == nullptr;
         });
}

void StateTransfers::advance_all() {
  for (const auto& [key, transfer] : transfers_) schedule(transfer);
  if (!transfers_.empty()) ticker_.start(kTransferTick);
}

void StateTransfers::advance(const resume::Key& key) {
  const auto found = transfers_.find(key);
  if (found == transfers_.end()) return;
  Transfer& transfer = found->second;
  const auto outcome = transfer.exporter ? advance_export(transfer) : advance_import(transfer);
  if (!outcome) return;
  transfers_.erase(found);
  on_outcome_(key, *outcome);
}

std::optional<StateTransfers::Outcome> StateTransfers::advance_export(Transfer& transfer) {
  resume::Exporter& exporter = *transfer.exporter;
  if (transfer.has_failed) {
    send_abort(transfer);
    resume::State* state = exporter.state();
    if (state == nullptr) return Outcome::moved;
    state->accept_all_events();
    const bool is_intact = transfer.marked.empty() && !transfer.members && !transfer.is_exporting;
    if (!is_intact) registry_.end(*state, resume::Ending::closed);
    return Outcome::moved;
  }
  const bool is_complete = has_all_markers(transfer);
  transfer.is_exporting = is_complete || exporter.state() == nullptr ||
                          environment_.timers().now() - transfer.began > marker_timeout();
  if (!transfer.is_exporting || !exporter.write_frames()) return std::nullopt;
  exporter.finish(is_complete ? "" : "cluster", resume::Ending::handed_over);
  return Outcome::moved;
}

std::optional<StateTransfers::Outcome> StateTransfers::advance_import(Transfer& transfer) {
  if (transfer.refusal) return transfer.refusal;
  const bool is_complete = transfer.end_reason && has_all_markers(transfer);
  const Instant last_progress =
      transfer.end_reason ? transfer.began : std::max(transfer.began, last_record_);
  const bool is_overdue = environment_.timers().now() - last_progress > 2 * marker_timeout();
  if (!is_complete && !is_overdue && !transfer.has_failed) return std::nullopt;
  if (!transfer.end_reason) send_abort(transfer);
  if (!transfer.importer) return Outcome::lost;
  transfer.importer->finish(is_complete ? *transfer.end_reason : "restart");
  return Outcome::moved;
}

void StateTransfers::send_abort(const Transfer& transfer) {
  if (PeerLink* link = links_.find(transfer.peer)) {
    link->send(LinkMessage::resume_abort, transfer.key.view(), transfer.token);
  }
}

}  // namespace spillway::cluster
