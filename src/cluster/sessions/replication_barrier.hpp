// Delays a reply such as SUBSCRIBED, and the session's later messages, until every other node has
// applied the change that the reply confirms. The session's requests are still processed, so their
// delays overlap. Owned by the realm's thread.
#pragma once

#include <chrono>
#include <deque>
#include <unordered_map>
#include <vector>

#include "cluster/sessions/gap_notifier.hpp"
#include "cluster/sessions/proposal_throttle.hpp"

namespace spillway::cluster {

inline constexpr std::chrono::milliseconds kMaxHold{250};

class ReplicationBarrier final : private realm::Observer,
                                 private PeerLinks::Observer,
                                 private MembershipObserver {
 public:
  ReplicationBarrier(const Environment& environment, Membership& membership, PeerLinks& links,
                     GapNotifier& gaps, ProposalThrottle& throttle);

  // Starts buffering the messages to the session.
  void hold(realm::Session& session, Duration timeout = kMaxHold);
  // Proposes the change that the latest hold waits for. If the change is a subscription, and a node
  // does not apply it in time, the subscriber gets a gap notice. The session may be paused.
  void propose(realm::Session& session, StateEntry entry, SubscriptionId subscription = {});

 private:
  // Receives the messages for a session, in place of its peer, while the session has a hold.
  class BufferingPeer final : public policy::NullPeer {
   public:
    BufferingPeer(ReplicationBarrier& barrier, realm::Session& session)
        : barrier_(barrier), session_(session) {}

    realm::Session& session() const { return session_; }
    void send(const FrameRef& frame) override { barrier_.at(holds.back()).frames.push_back(frame); }
    void close(policy::CloseRequest close_request) override;

    std::deque<std::uint64_t> holds;

   private:
    ReplicationBarrier& barrier_;
    realm::Session& session_;
  };

  struct Hold {
    SessionId session{};
    Instant deadline;
    ProposalId proposal_id = 0;  // zero if nothing was proposed
    Position position = 0;       // of the proposed entry, once it is applied
    SubscriptionId subscription{};
    std::vector<FrameRef> frames;
  };

  void on_leave(realm::Session& session) override { remove_buffer(session); }
  void on_link_packet() override { release_ready(); }
  void on_applied(ProposalId proposal_id, Position position) override;
  void on_progress(const std::set<MemberId>& /*authors*/) override { release_ready(); }

  Hold& at(std::uint64_t number) { return holds_.at(number - first_number_); }
  void release_ready();
  void release_first(bool missed);
  void remove_buffer(realm::Session& session);
  void report_gap(realm::Session& session, SubscriptionId subscription);

  const Environment& environment_;
  Membership& membership_;
  PeerLinks& links_;
  GapNotifier& gaps_;
  ProposalThrottle& throttle_;
  std::unordered_map<SessionId, BufferingPeer> buffers_;
  std::deque<Hold> holds_;  // of all sessions, in the order of their proposals
  std::uint64_t first_number_ = 0;
  std::uint64_t next_unapplied_ = 0;  // the first hold whose entry may not be applied yet
  DeferredTask release_task_;
  Timer deadline_;
};

}  // namespace spillway::cluster
