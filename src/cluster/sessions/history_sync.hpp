// Gives every node the whole cluster's SessionHistory, so that a record outlives the node that made
// it. Each node sends its new records to all others, and all that it has to a node that joins.
// Owned by the realm's thread.
#pragma once

#include <string>

#include "cluster/link/peer_links.hpp"

namespace spillway::cluster {

// It must be notified before RemoteSessions, while a session that has ended can still be found.
class HistorySync final : private realm::SessionHistory::Replica,
                          private MembershipObserver,
                          private PeerLinks::Observer {
 public:
  HistorySync(const Environment& environment, Membership& membership, PeerLinks& links);

 private:
  void share(const realm::EndedSession& ended) override;
  void share(const realm::SlowEpisode& episode) override;

  void on_added(const Record& record) override;
  void on_removed(const Record& record, Removal removal) override;
  void on_node_joined() override;
  void on_link_opened(PeerLink& link) override;

  realm::Realm& realm_;
  realm::SessionHistory& history_;
  const Membership& membership_;
  PeerLinks& links_;
  std::string last_removed_node_;  // its sessions are removed after it
};

}  // namespace spillway::cluster
