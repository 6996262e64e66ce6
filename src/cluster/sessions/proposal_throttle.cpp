#include "cluster/sessions/proposal_throttle.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "wamp/messages/options.hpp"

namespace spillway::cluster {
namespace {

// The time that resumed sessions get to use their room, before it goes to others.
constexpr std::chrono::milliseconds kResumeInterval{5};

}  // namespace

ProposalThrottle::ProposalThrottle(const Environment& environment, Membership& membership,
                                   PeerLinks& links)
    : realm_(environment.realm),
      settings_(environment.settings),
      membership_(membership),
      links_(links),
      next_resumption_(environment.timers(), [this] { resume_some(); }) {
  membership.add_observer(*this);
  links.add_observer(*this);
}

void ProposalThrottle::charge(realm::Session& session, ProposalId proposal_id, std::size_t bytes) {
  if (!membership_.holds_lease()) return;
  const std::size_t cost = bytes + kCostPerChange;
  unapplied_.push_back({session.id, cost, proposal_id});
  in_flight_ += cost;
  const std::size_t own = in_flight_of_[session.id] += cost;
  const bool must_wait = is_full() || (in_flight_ > settings_.max_in_flight && own > allowance());
  if (!must_wait || session.state != realm::Session::State::joined || session.parked) return;
  if (!paused_ids_.insert(session.id).second) return;
  paused_.push_back({session.id, std::max(cost, allowance())});
  session.pause();
  ++pauses_;
  if (!next_resumption_.running()) next_resumption_.start(kResumeInterval);
}

realm::Decision ProposalThrottle::check_while_full(const realm::AccessRequest& attempt) const {
  const bool has_payload =
      attempt.action == realm::Action::publish
          ? !attempt.for_procedure && wamp::is_set(attempt.options, "retain")
          : attempt.action == realm::Action::call && attempt.uri == "wamp.session.add_testament";
  if (!has_payload) return realm::Allow{};
  return realm::WampError{
      realm::error::kLimitExceeded,
      fmt::format("a node may have {} MiB of changes that the cluster has yet to apply",
                  settings_.max_unsettled >> 20)};
}

void ProposalThrottle::on_applied(ProposalId proposal_id, Position position) {
  for (; !unapplied_.empty() && unapplied_.front().proposal_id <= proposal_id;
       unapplied_.pop_front()) {
    applied_.emplace_back(unapplied_.front()).position = position;
  }
}

void ProposalThrottle::on_lease_changed() {
  unapplied_.clear();
  applied_.clear();
  in_flight_of_.clear();
  in_flight_ = 0;
}

void ProposalThrottle::release() {
  if (applied_.empty()) return;
  Position everywhere = applied_.back().position;
  for (const auto& [member, link] : links_.all()) {
    if (link->health() == PeerLink::Health::unreachable) continue;
    // A member has applied the entry that added it.
    everywhere = std::min(everywhere, std::max(link->peer_applied(), number(member)));
  }
  for (; !applied_.empty() && applied_.front().position <= everywhere; applied_.pop_front()) {
    const Charge& charge = applied_.front();
    in_flight_ -= charge.cost;
    const auto own = in_flight_of_.find(charge.session);
    if ((own->second -= charge.cost) == 0) in_flight_of_.erase(own);
  }
}

// In the order of their pauses, and only as many as there is room for. If all were resumed
// together, everyone else's changes would wait behind one from each of them.
void ProposalThrottle::resume_some() {
  for (std::size_t expected = in_flight_; !paused_.empty() && expected < settings_.max_in_flight;) {
    const PausedSession paused = paused_.front();
    paused_.pop_front();
    paused_ids_.erase(paused.session);
    realm::Session* session = realm_.find(paused.session);
    if (session == nullptr) continue;
    if (membership_.holds_lease()) expected += paused.expected_cost;
    session->resume();
  }
  if (!paused_.empty()) next_resumption_.start(kResumeInterval);
}

}  // namespace spillway::cluster
