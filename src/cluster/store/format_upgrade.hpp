// Moves the store to the newest format once every member can read it. Until then this node writes
// the first format, so a cluster can be upgraded one node at a time. Owned by the realm's thread.
//
// The first release cannot ignore an entry of the log, so nodes announce themselves on a subject
// that it does not read. A member that stays silent is taken to be of that release.
#pragma once

#include <set>

#include "cluster/store/store_core.hpp"

namespace spillway::cluster::jetstore {

class FormatUpgrade {
 public:
  FormatUpgrade(StoreCore& core, const StoreContext& context);

  // Call it when the store's state, or the membership, may have changed.
  void review();
  // Whether the store was upgraded, or the other members have had time to announce themselves.
  bool is_decided() const { return is_decided_; }

 private:
  void announce();
  void on_announcement(const BusMessage& message);

  StoreCore& core_;
  const std::string realm_;
  const std::string subject_;
  std::set<MemberId> announced_;
  std::optional<Instant> waiting_since_;
  ProposalId proposal_ = 0;
  bool is_decided_ = false;
  Timer next_announcement_;
  std::unique_ptr<Bus::Subscription> subscription_;
};

}  // namespace spillway::cluster::jetstore
