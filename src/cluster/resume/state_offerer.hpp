// While this node stops, offers its parked states to the nodes that go on. Owned by the realm's
// thread.
#pragma once

#include <map>
#include <set>
#include <vector>

#include "cluster/resume/state_transfers.hpp"

namespace spillway::cluster {

class StateOfferer {
 public:
  StateOfferer(const Environment& environment, Membership& membership, PeerLinks& links,
               const StateTransfers& transfers)
      : environment_(environment), membership_(membership), links_(links), transfers_(transfers) {}

  void start() { tick(); }
  // Whether states are left, and a node that could take them.
  bool is_busy() const;

 private:
  struct Offer {
    MemberId to;
    Instant made;
  };

  void tick();
  std::vector<PeerLink*> takers() const;
  bool can_take(MemberId member) const;

  const Environment& environment_;
  Membership& membership_;
  PeerLinks& links_;
  const StateTransfers& transfers_;
  std::vector<resume::Key> to_offer_;
  std::map<resume::Key, Offer> offers_;
  std::set<MemberId> silent_;  // they have ignored an offer, as those of the first release do
  std::size_t offers_made_ = 0;
  Timer ticker_{environment_.timers(), [this] { tick(); }};
};

}  // namespace spillway::cluster
