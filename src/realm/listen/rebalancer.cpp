#include "realm/listen/rebalancer.hpp"

namespace spillway::realm::listen {

void Rebalancer::start(const Roster& roster, const Reply& reply) {
  calls_.push_back(reply);
  if (calls_.size() > 1) return;
  moves_ = 0;
  for (const auto& [session, listeners] : roster) {
    for (const auto& [id, listener] : listeners) {
      donors_.emplace(prospect(*listener), Donor{listener});
    }
  }
  agenda_.add([this](Effort& /*budget*/) { return step(); });
}

// Always from the richest to the poorest, so that nobody gives a topic and then needs one back.
bool Rebalancer::step() {
  if (donors_.empty()) {
    for (const Reply& call : std::exchange(calls_, {})) call.result(moves_);
    return false;
  }
  auto donor = donors_.extract(donors_.begin());
  const auto listener = donor.mapped().listener.lock();
  if (!listener || listener->stopping) return true;
  const auto next = listener->owned.upper_bound(donor.mapped().considered_to);
  if (next == listener->owned.end()) return true;

  Seat& seat = *next->second;
  if (!seat.offer && !seat.lingering && is_wanted(seat)) {
    allocator_.begin_round(seat);
    if (Listener* successor = selector_.successor_for(seat)) {
      allocator_.propose_move(seat, *successor);
      ++moves_;
    }
  }
  donor.mapped().considered_to = seat.id;
  donor.key() = prospect(*listener);
  donors_.insert(std::move(donor));
  return true;
}

}  // namespace spillway::realm::listen
