#include "listen/rebalancer.hpp"

namespace spillway::listen {

void Rebalancer::start(const ListenersBySession& listeners_by_session, const realm::Reply& reply) {
  calls_.push_back(reply);
  if (calls_.size() > 1) return;
  moves_ = 0;
  for (const auto& [session, listeners] : listeners_by_session) {
    for (const auto& [id, listener] : listeners) {
      donors_.emplace(projected_count(*listener), Donor{listener});
    }
  }
  task_queue_.add([this](WorkUnits& /*budget*/) { return step(); });
}

// Always takes from the listener with the most topics, so that no listener gives a topic away and
// then needs one back.
bool Rebalancer::step() {
  if (donors_.empty()) {
    for (const realm::Reply& call : std::exchange(calls_, {})) call.result(moves_);
    return false;
  }
  auto donor = donors_.extract(donors_.begin());
  const auto listener = donor.mapped().listener.lock();
  if (!listener || listener->stopping) return true;
  const auto next = listener->owned.upper_bound(donor.mapped().considered_to);
  if (next == listener->owned.end()) return true;

  Assignment& assignment = *next->second;
  if (!assignment.offer && !assignment.lingering && is_wanted(assignment)) {
    allocator_.begin_round(assignment);
    if (ProviderListener* successor = selector_.successor_for(assignment)) {
      allocator_.propose_move(assignment, *successor);
      ++moves_;
    }
  }
  donor.mapped().considered_to = assignment.id;
  donor.key() = projected_count(*listener);
  donors_.insert(std::move(donor));
  return true;
}

}  // namespace spillway::listen
