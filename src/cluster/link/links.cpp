#include "cluster/link/links.hpp"

#include "cluster/names.hpp"
#include "policy/log.hpp"

namespace spillway::cluster {
namespace {

constexpr std::chrono::milliseconds kBeat{100};

}  // namespace

Links::Links(const Environment& environment, Membership& membership)
    : environment_(environment),
      membership_(membership),
      beat_(environment.timers(), [this] { beat(); }) {
  membership.add_part(*this);
  handle(Record::lost, [this](Link& link, wire::Reader& /*fields*/) {
    spdlog::warn("realm {}: node {} could not send all that it had for this one",
                 environment_.realm_name(), link.node());
    report(link, Break::incoming);
  });
}

Link* Links::find(MemberId member) {
  const auto found = links_.find(member);
  return found == links_.end() ? nullptr : found->second.get();
}

void Links::on_added(const Fact& fact) {
  const auto* member = std::get_if<Member>(&fact);
  if (member == nullptr || member->id == membership_.self()) return;
  Link::Handler& handler = *this;
  Link& link =
      *(links_[member->id] = std::make_unique<Link>(
            environment_, membership_.log(), handler,
            Link::Ends{membership_.self(), member->id, member->node, subject_of(member->id)}));
  for (Observer* observer : observers_) observer->on_link_opened(link);
  announce(member->node, name_of(link.health()));
}

void Links::on_removed(const Fact& fact, Removal removal) {
  const auto* member = std::get_if<Member>(&fact);
  Link* link = member == nullptr ? nullptr : find(member->id);
  if (link == nullptr) return;
  const bool was_clean = removal.why == Ending::shutdown;
  report(*link, was_clean ? Break::outgoing : Break::incoming);
  const bool was_known_silent = link->health() == Link::Health::unreachable;
  links_.erase(member->id);
  for (Observer* observer : observers_) observer->on_link_closed(member->id);
  if (membership_.is_member()) {
    announce(member->node, removal.why == Ending::heartbeat ? "dead" : "left");
  } else if (!was_known_silent && !membership_.is_stopping()) {
    announce(member->node, name_of(Link::Health::unreachable));
  }
}

void Links::on_entered() {
  inbox_ =
      environment_.bus.subscribe(subject_of(membership_.self()),
                                 [this](const BusMessage& message) { on_packet(message.data); });
  beat();
}

void Links::on_exited() {
  inbox_.reset();
  beat_.cancel();
}

// Their clients wait to hear that this node knows.
void Links::on_progress(const std::set<MemberId>& authors) {
  for (const MemberId author : authors) {
    if (Link* link = find(author)) link->send_status();
  }
}

void Links::on_packet(std::string_view bytes) {
  const auto packet = Packet::parse(bytes);
  // A member that this node has not heard of yet will be asked to send it again.
  Link* link = packet ? find(packet->from) : nullptr;
  if (link == nullptr) return;
  link->receive(*packet);
  for (Observer* observer : observers_) observer->on_link_heard();
}

void Links::beat() {
  beat_.start(kBeat);
  for (const auto& [member, link] : links_) link->beat();
}

void Links::on_record(Link& link, Record kind, wire::Reader& fields) {
  // A later release may send kinds that this one can do without.
  const auto index = static_cast<std::size_t>(kind);
  if (index < handlers_.size()) handlers_.at(index)(link, fields);
}

void Links::on_drained(Link& /*link*/) {
  for (Observer* observer : observers_) observer->on_link_drained();
}

void Links::on_health(Link& link) {
  for (Observer* observer : observers_) observer->on_link_health(link);
  if (link.health() == Link::Health::unreachable) report(link, Break::silence);
  announce(link.node(), name_of(link.health()));
}

void Links::report(Link& link, Break how) {
  for (Observer* observer : observers_) observer->on_link_broken(link, how);
}

void Links::announce(const std::string& node, std::string_view state) {
  const bool is_normal = state == "up" || state == "left" || !membership_.is_member();
  spdlog::log(is_normal ? spdlog::level::info : spdlog::level::warn, "realm {}: node {}: {}",
              environment_.realm_name(), node, state);
  environment_.realm.broker().announce_here(realm::kOnNode,
                                            Value::array({{{"node", node}, {"state", state}}}));
}

std::string Links::subject_of(MemberId member) const {
  return fmt::format("{}.link.{}", prefix_of(environment_.settings, environment_.realm_name()),
                     number(member));
}

}  // namespace spillway::cluster
