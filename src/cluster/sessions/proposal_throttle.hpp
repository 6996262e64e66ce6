// Slows the sessions that change the shared state faster than the cluster applies the changes. A
// change is in flight until every reachable node has applied it, so no node falls so far behind the
// log that it reads lease renewals too late. Without a lease nobody is slowed, and Membership
// bounds what waits. Owned by the realm's thread.
#pragma once

#include <deque>
#include <unordered_map>

#include "cluster/link/peer_links.hpp"

namespace spillway::cluster {

class ProposalThrottle final : public realm::RequestFilter,
                               private PeerLinks::Observer,
                               private MembershipObserver {
 public:
  // Added to each change's size, for the work of applying it.
  static constexpr std::size_t kCostPerChange = std::size_t{1} << 10;

  ProposalThrottle(const Environment& environment, Membership& membership, PeerLinks& links);

  // Counts a proposal that the session has caused, which may pause the session.
  void charge(realm::Session& session, ProposalId proposal_id, std::size_t bytes);
  std::uint64_t pauses() const { return pauses_; }

  // Each paused session has added one change. If even those are too many, large ones are refused.
  realm::Decision check(realm::Session& /*session*/, const realm::AccessRequest& attempt) override {
    if (!is_full()) [[likely]] {
      return realm::Allow{};
    }
    return check_while_full(attempt);
  }

 private:
  struct Charge {
    SessionId session{};
    std::size_t cost = 0;
    ProposalId proposal_id = 0;
    Position position = 0;  // once this node has applied it
  };
  struct PausedSession {
    SessionId session{};
    std::size_t expected_cost = 0;  // once it is resumed
  };

  void on_applied(ProposalId proposal_id, Position position) override;
  void on_progress(const std::set<MemberId>& /*authors*/) override { release(); }
  void on_link_packet() override { release(); }
  void on_lease_changed() override;

  bool is_full() const { return in_flight_ >= settings_.max_unsettled; }
  // A session with no more than this in flight is not the cause of the load, and is not paused.
  std::size_t allowance() const { return settings_.max_in_flight / 32; }
  realm::Decision check_while_full(const realm::AccessRequest& attempt) const;
  // Forgets the changes that are no longer in flight.
  void release();
  void resume_some();

  realm::Realm& realm_;
  const Settings& settings_;
  Membership& membership_;
  PeerLinks& links_;
  std::deque<Charge> unapplied_;  // by this node
  std::deque<Charge> applied_;
  std::size_t in_flight_ = 0;
  std::unordered_map<SessionId, std::size_t> in_flight_of_;
  std::deque<PausedSession> paused_;
  std::set<SessionId> paused_ids_;
  std::uint64_t pauses_ = 0;
  Timer next_resumption_;
};

}  // namespace spillway::cluster
