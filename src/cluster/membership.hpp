// This node's membership of the cluster: it joins, renews its lease, expels members that stop
// renewing, and leaves. It applies the state log to the ClusterState, and notifies the node's other
// components of each change. Owned by the realm's thread.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "cluster/environment.hpp"
#include "cluster/state/cluster_state.hpp"

namespace spillway::cluster {

// Sees the state only while this node is a member. When the node joins, every record is reported as
// added. When it leaves, every record is reported as removed, with is_member() already false.
class MembershipObserver : public ClusterState::Watcher {
 public:
  virtual void on_node_joined() {}
  virtual void on_node_left() {}
  // holds_lease() has changed.
  virtual void on_lease_changed() {}
  // An entry from this node's propose() has been applied, whether or not it changed the state.
  virtual void on_applied(ProposalId /*proposal_id*/, Position /*position*/) {}
  // After a run of entries. `authors` wrote those entries that were not lease renewals.
  virtual void on_progress(const std::set<MemberId>& /*authors*/) {}
};

class Membership final : public MembershipView,
                         private StateMachine,
                         private ClusterState::Watcher {
 public:
  explicit Membership(const Environment& environment);

  // Observers are notified in the order that they were added.
  void add_observer(MembershipObserver& observer) { observers_.push_back(&observer); }

  MemberId self() const override { return self_; }
  std::uint64_t term() const override;
  bool is_gone(MemberId member) const override;
  std::vector<MemberId> members() const override;
  void watch(std::function<void()> watcher) override { watchers_.push_back(std::move(watcher)); }

  bool is_member() const { return self_ != MemberId{}; }
  bool is_stopping() const { return stopping_; }
  // While true, no other node can have this node's topics or leadership. It reads the clock, so a
  // process that was frozen sees the expiry before any timer runs.
  bool holds_lease() const { return leased_ && environment_.timers().now() < lease_ends_; }
  // Identifies the current unbroken lease period. A lease given up for shutdown stays valid for
  // still_holds_lease() until it expires.
  std::uint64_t lease_period() const { return lease_period_; }
  bool still_holds_lease(std::uint64_t lease) const {
    return lease == lease_period_ && environment_.timers().now() < lease_ends_;
  }
  const ClusterState& state() const { return state_; }
  const Log& log() const { return *log_; }
  // Empty while the node is a member with a lease. Otherwise says why not.
  std::optional<ClusterError> error() const;

  // Returns zero, and proposes nothing, if the node is not a member.
  ProposalId propose(StateEntry entry);
  ProposalId add(Record record) { return propose({StateEntry::Verb::add, std::move(record)}); }
  ProposalId remove(Record record, EndReason why = EndReason::released) {
    return propose({StateEntry::Verb::remove, std::move(record), why});
  }

  // Permanently gives up this node's topics and leadership.
  void resign();
  // Leaves the cluster. Without `all_delivered`, subscribers on other nodes get a gap notice.
  void leave(bool all_delivered);

 private:
  // A member's latest renewal, and how long this node has seen no newer one.
  struct Silence {
    Position renewal = 0;
    Instant since;
    unsigned own_renewals = 0;
  };

  void apply(std::string_view bytes, Position position, ProposalId own) override;
  SnapshotParts snapshot() const override { return state_.snapshot(); }
  void restore(std::string_view snapshot) override;
  std::uint64_t checksum() const override { return state_.checksum(); }
  void on_progress() override;
  void on_added(const Record& record) override;
  void on_removed(const Record& record, Removal removal) override;
  void on_updated(const SessionRecord& session_record) override;

  void tick();
  void try_to_join();
  void become_member(MemberId id);
  void drop_membership(std::string_view cause);
  // For the entries on which leases depend.
  ProposalId propose_urgently(StateEntry entry);
  void renew();
  void on_renewed();
  void expire_lease();
  void set_leased(bool leased);
  Silence& silence_of(MemberId member);
  StateEntry expulsion_of(MemberId member) const;
  void fail(const Failure& failure);
  Duration interval() const;

  const Environment& environment_;
  const std::uint64_t process_;
  ClusterState state_{*this};
  std::vector<MembershipObserver*> observers_;
  std::vector<std::function<void()>> watchers_;
  DeferredTask notify_watchers_;
  Timer ticker_;
  Timer lease_timer_;

  MemberId self_{};
  bool was_member_ = false;
  bool stopping_ = false;
  bool leased_ = false;
  std::uint64_t lease_period_ = 0;
  Instant lease_ends_;
  ProposalId joining_ = 0;     // in flight: a join, or the expulsion of this node's previous run
  ProposalId renewing_ = 0;    // in flight: a lease renewal
  ProposalId lease_lost_ = 0;  // the LeaseLost record proposed at the last expiry
  ProposalId applying_ = 0;    // the entry being applied, if this node proposed it
  Instant renewal_sent_;
  std::map<MemberId, Silence> silences_;
  std::set<MemberId> authors_;
  std::optional<std::string> refusal_;
  bool unreadable_ = false;  // the log holds an entry that this release cannot apply
  std::unique_ptr<Log> log_;
};

}  // namespace spillway::cluster
