#include "cluster/link/peer_links.hpp"

#include "base/log.hpp"
#include "cluster/link/damage.hpp"
#include "cluster/names.hpp"

namespace spillway::cluster {
namespace {

constexpr std::chrono::milliseconds kHeartbeatInterval{100};

}  // namespace

PeerLinks::PeerLinks(const Environment& environment, Membership& membership)
    : environment_(environment),
      membership_(membership),
      heartbeat_timer_(environment.timers(), [this] { heartbeat(); }) {
  membership.add_observer(*this);
  handle(LinkMessage::lost, [this](PeerLink& link, wire::Reader& /*fields*/) {
    spdlog::warn("realm {}: node {} could not send all that it had for this one",
                 environment_.realm_name(), link.node());
    report(link, Break::incoming);
  });
}

PeerLink* PeerLinks::find(MemberId member) {
  const auto found = links_.find(member);
  return found == links_.end() ? nullptr : found->second.get();
}

void PeerLinks::on_added(const Record& record) {
  const auto* member = std::get_if<Member>(&record);
  if (member == nullptr || member->id == membership_.self()) return;
  PeerLink::Handler& handler = *this;
  PeerLink& link =
      *(links_[member->id] = std::make_unique<PeerLink>(
            environment_, membership_.log(), handler,
            PeerLink::Config{membership_.self(), member->id, member->node, subject_of(member->id),
                             std::chrono::milliseconds(member->lease_ms)}));
  for (Observer* observer : observers_) observer->on_link_opened(link);
  publish_node_state(member->node, name_of(link.health()));
}

void PeerLinks::on_removed(const Record& record, Removal removal) {
  const auto* member = std::get_if<Member>(&record);
  PeerLink* link = member == nullptr ? nullptr : find(member->id);
  if (link == nullptr) return;
  const bool was_clean = removal.why == EndReason::shutdown;
  report(*link, was_clean ? Break::outgoing : Break::incoming);
  const bool was_known_silent = link->health() == PeerLink::Health::unreachable;
  links_.erase(member->id);
  for (Observer* observer : observers_) observer->on_link_closed(member->id);
  if (membership_.is_member()) {
    publish_node_state(member->node, removal.why == EndReason::heartbeat ? "dead" : "left");
  } else if (!was_known_silent && !membership_.is_stopping()) {
    publish_node_state(member->node, name_of(PeerLink::Health::unreachable));
  }
}

void PeerLinks::on_node_joined() {
  inbox_ =
      environment_.bus.subscribe(subject_of(membership_.self()),
                                 [this](const BusMessage& message) { on_packet(message.data); });
  heartbeat();
}

void PeerLinks::on_node_left() {
  inbox_.reset();
  heartbeat_timer_.cancel();
}

// Each author's ReplicationBarrier is waiting to learn that this node has applied their entries.
void PeerLinks::on_progress(const std::set<MemberId>& authors) {
  for (const MemberId author : authors) {
    if (PeerLink* link = find(author)) link->send_status();
  }
}

void PeerLinks::on_packet(std::string_view bytes) {
  const auto packet = Packet::parse(bytes);
  if (const auto format = wire::Reader(bytes).get<std::uint8_t>(); format != Packet::kFormat) {
    format_log_.warn(fmt::format(
        "realm {}: dropped a packet of format {} from another node: this release reads format {}",
        environment_.realm_name(), format, Packet::kFormat));
  }
  // A packet from a member that is not yet known is dropped. It is retransmitted later.
  PeerLink* link = packet ? find(packet->from) : nullptr;
  if (link == nullptr) return;
  link->receive(*packet);
  for (Observer* observer : observers_) observer->on_link_packet();
}

void PeerLinks::heartbeat() {
  heartbeat_timer_.start(kHeartbeatInterval);
  for (const auto& [member, link] : links_) link->heartbeat();
}

void PeerLinks::on_message(PeerLink& link, LinkMessage kind, wire::Reader& fields) {
  // A later release may send optional message types that this release does not know.
  const auto index = static_cast<std::size_t>(kind);
  if (index >= handlers_.size()) return;
  const auto damage = damage_found_by([&] { handlers_.at(index)(link, fields); });
  if (!damage) return;
  spdlog::error("realm {}: dropped a damaged message from node {}: {}", environment_.realm_name(),
                link.node(), damage->message);
  report(link, Break::incoming);
}

void PeerLinks::on_drained(PeerLink& /*link*/) {
  for (Observer* observer : observers_) observer->on_link_drained();
}

void PeerLinks::on_health(PeerLink& link) {
  for (Observer* observer : observers_) observer->on_link_health(link);
  if (link.health() == PeerLink::Health::unreachable) report(link, Break::silence);
  publish_node_state(link.node(), name_of(link.health()));
}

void PeerLinks::report(PeerLink& link, Break how) {
  for (Observer* observer : observers_) observer->on_link_broken(link, how);
}

void PeerLinks::publish_node_state(const std::string& node, std::string_view state) {
  const bool is_normal = state == "up" || state == "left" || !membership_.is_member();
  spdlog::log(is_normal ? spdlog::level::info : spdlog::level::warn, "realm {}: node {}: {}",
              environment_.realm_name(), node, state);
  environment_.realm.broker().publish_meta_locally(
      realm::kOnNode, Value::array({{{"node", node}, {"state", state}}}));
}

std::string PeerLinks::subject_of(MemberId member) const {
  return fmt::format("{}.link.{}", prefix_of(environment_.settings, environment_.realm_name()),
                     number(member));
}

}  // namespace spillway::cluster
