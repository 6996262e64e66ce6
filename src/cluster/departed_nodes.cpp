#include "cluster/departed_nodes.hpp"

namespace spillway::cluster {
namespace {

constexpr std::size_t kMaxDepartures = 64;
constexpr std::chrono::hours kDeathShownFor{24};
constexpr std::chrono::hours kLeaveShownFor{1};

}  // namespace

DepartedNodes::DepartedNodes(const Environment& environment, Membership& membership)
    : environment_(environment), membership_(membership) {
  membership.add_observer(*this);
}

Value DepartedNodes::describe() const {
  Value entries = Value::array();
  for (const Departure& departure : departures_) {
    if (departure.shown_until <= environment_.timers().now()) continue;
    entries.push_back({{"node", departure.node},
                       {"state", departure.has_died ? "dead" : "left"},
                       {"since_ms", departure.since_ms}});
  }
  return entries;
}

void DepartedNodes::on_added(const Record& record) {
  if (const auto* member = std::get_if<Member>(&record)) {
    std::erase_if(departures_, [&](const Departure& gone) { return gone.node == member->node; });
  }
}

void DepartedNodes::on_removed(const Record& record, Removal removal) {
  const auto* member = std::get_if<Member>(&record);
  // A node that is itself out of the cluster knows nothing of the others.
  if (member == nullptr || !membership_.is_member()) return;
  const bool has_died = removal.why == EndReason::heartbeat;
  departures_.push_back(
      {member->node, has_died, environment_.time_of_day() / 1000,
       environment_.timers().now() + (has_died ? kDeathShownFor : kLeaveShownFor)});
  if (departures_.size() > kMaxDepartures) departures_.pop_front();
}

}  // namespace spillway::cluster
