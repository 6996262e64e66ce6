// Replicates retained events. The broker holds those of the state log, overlaid with this node's
// own until the log has them. Owned by the realm's thread.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "cluster/sessions/replication_barrier.hpp"

namespace spillway::cluster {

class RetainedEventSync final : private MembershipObserver {
 public:
  RetainedEventSync(const Environment& environment, Membership& membership,
                    ReplicationBarrier& barrier);

  void retain(const realm::Publication& publication);
  // Removes the topic's retained events on every node, because a newer one could not be retained.
  void forget(const realm::Publication& publication);

 private:
  void on_added(const Record& record) override;
  void on_removed(const Record& record, Removal removal) override;
  void on_node_joined() override;
  void on_applied(ProposalId proposal_id, Position position) override;

  std::vector<Value> logged_audiences(std::string_view topic) const;
  // Proposes removing the topic's retained events that have these recipient lists.
  void remove(const std::string& topic, const std::vector<Value>& audiences, SessionId publisher);
  void propose(SessionId publisher, StateEntry entry);
  realm::RetainedEvents::Outcome keep(const RetainedRecord& event);
  void keep_logged(const std::string& keys);
  void keep_own(const std::string& keys);

  realm::Realm& realm_;
  Membership& membership_;
  ReplicationBarrier& barrier_;
  std::map<std::string, RetainedRecord> unsettled_;  // this node's proposals, by record key
  // Topics whose replicated events are stale, each with the proposal that removes the last of them.
  std::map<std::string, ProposalId> outdated_;
  std::map<ProposalId, std::string> removals_;  // the reverse of outdated_
};

}  // namespace spillway::cluster
