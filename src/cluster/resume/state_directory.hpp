// Knows which other nodes have a resumable client's state, from their session records, and shares
// with them which states were lost. Owned by the realm's thread.
#pragma once

#include <map>
#include <vector>

#include "cluster/link/peer_links.hpp"

namespace spillway::cluster {

class StateDirectory final : private MembershipObserver, private PeerLinks::Observer {
 public:
  // A session or a parked session on another node.
  struct Holder {
    SessionId session;
    MemberId member;
  };

  StateDirectory(const Environment& environment, Membership& membership, PeerLinks& links);

  // The newest first. There are several while the state moves, or after a partition.
  std::vector<Holder> holders_of(const resume::Key& key) const;
  void announce_loss(const resume::Key& key, resume::Loss loss);

 private:
  void on_added(const Record& record) override;
  void on_removed(const Record& record, Removal removal) override;
  void on_node_joined() override;
  void on_link_opened(PeerLink& link) override;

  resume::Registry& registry_;
  Membership& membership_;
  PeerLinks& links_;
  std::multimap<resume::Key, Holder> holders_;
};

}  // namespace spillway::cluster
