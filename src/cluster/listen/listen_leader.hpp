// The leader's side of provider listen. While this node leads, it runs a LeaderCoordinator, passes
// it the calls from every node, and turns its ownership decisions into entries of the state log.
// The coordinator is built from the log alone, so any node can take over. Owned by the realm's
// thread.
#pragma once

#include <deque>
#include <memory>

#include "cluster/listen/leader_channel.hpp"
#include "cluster/listen/leader_coordinator.hpp"

namespace spillway::cluster {

class ListenLeader final : private MembershipObserver,
                           private SessionProxy::Route,
                           private listen::OwnershipArbiter {
 public:
  ListenLeader(const Environment& environment, Membership& membership,
               LeaderChannel& leader_channel, const ListenSetup& setup);

  // Call it when the setup, and perhaps the sessions' permissions, have changed.
  void reconfigure();

 private:
  struct PendingClaim {
    ProposalId proposal_id;
    Ownership ownership;
    ClaimCallback callback;
  };

  void on_added(const Record& record) override;
  void on_removed(const Record& record, Removal removal) override;
  void on_updated(const SessionRecord& session_record) override;
  void on_applied(ProposalId proposal_id, Position position) override;
  void on_progress(const std::set<MemberId>& authors) override;

  // Passes the shadow realm's offers and replies to the node of their session.
  void send(const SessionProxy& to, const FrameRef& frame) override;

  void claim(const listen::OwnershipClaim& claim, ClaimCallback callback) override;
  void release(std::string_view topic, std::string_view group, Epoch epoch, EndReason why) override;
  void forget(SessionId session, ListenerId listener) override;

  // Creates the coordinator if need be. Null unless this node leads.
  LeaderCoordinator* ensure_coordinator();

  const Environment& environment_;
  Membership& membership_;
  LeaderChannel& leader_channel_;
  const ListenSetup& setup_;
  std::uint64_t term_ = 0;  // from the log; the precondition of every proposal made here
  std::size_t listeners_ = 0;
  bool has_new_rights_ = false;                     // since the last run of entries
  std::unique_ptr<LeaderCoordinator> coordinator_;  // created at the first listener or call
  std::deque<PendingClaim> claims_;
};

}  // namespace spillway::cluster
