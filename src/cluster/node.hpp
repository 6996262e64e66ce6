// One realm's part in the cluster. It owns and connects the components that make this realm act as
// one with the realms of the same name on other routers: see docs/cluster-internals.md. Owned by
// the realm's thread.
#pragma once

#include <memory>

#include "cluster/departed_nodes.hpp"
#include "cluster/listen/listen_forwarder.hpp"
#include "cluster/listen/listen_leader.hpp"
#include "cluster/listen/ownership_notifier.hpp"
#include "cluster/resume/state_fetcher.hpp"
#include "cluster/resume/state_offerer.hpp"
#include "cluster/sessions/call_relay.hpp"
#include "cluster/sessions/event_forwarder.hpp"
#include "cluster/sessions/history_sync.hpp"
#include "cluster/sessions/registration_arbiter.hpp"
#include "cluster/sessions/remote_sessions.hpp"
#include "cluster/sessions/retained_event_sync.hpp"
#include "cluster/sessions/session_publisher.hpp"
#include "cluster/sessions/testament_sync.hpp"

namespace spillway::cluster {

class Node final : private realm::ClusterHooks, private realm::Observer {
 public:
  // Hooks into the realm, which must have no sessions yet, and starts joining the cluster.
  Node(Environment environment, ListenSetup listen);

  Membership& membership() { return membership_; }
  const Membership& membership() const { return membership_; }
  const PeerLinks& links() const { return links_; }
  const EventForwarder& events() const { return events_; }
  const ProposalThrottle& throttle() const { return throttle_; }
  const GapNotifier& gaps() const { return gaps_; }
  const LocalOwnership& local_ownership() const { return local_ownership_; }
  // The back end for the realm's listen procedures.
  const std::shared_ptr<ListenForwarder>& listen_forwarder() const { return listen_forwarder_; }

  // Call it after a reload, once the sessions have their new roles and permissions.
  void reconfigure(const listen::Settings& settings, std::shared_ptr<Scheduler> scheduler);
  // The result of spillway.cluster.status.
  Value status() const;

  // After the realm has shut down: whether parked sessions are still moving to other nodes.
  bool is_handing_over() const {
    return !membership_.is_stopping() || offerer_.is_busy() || transfers_.is_busy();
  }

  // Call it after the realm has shut down and its last session has ended. Blocks for at most one
  // lease.
  void leave();

 private:
  std::string_view node_of(const realm::Session& session) const override;
  void forward(const realm::Publication& publication) override { events_.forward(publication); }
  void retain(const realm::Publication& publication) override {
    retained_sync_.retain(publication);
  }
  void forget_retained(const realm::Publication& publication) override {
    retained_sync_.forget(publication);
  }
  std::function<bool()> lease_check_for(SessionId session, std::string_view topic) const override;
  void before_change(realm::Session& session) override {
    barrier_.hold(session, registration_arbiter_.hold_timeout_for(session));
  }
  bool relay_response(realm::Session& callee, RequestId invocation,
                      const wamp::Message& answer) override {
    return calls_.relay_response(callee, invocation, answer);
  }
  void add_testament(realm::Session& session, const realm::Testament& testament) override {
    testaments_.add(session, testament);
  }
  void flush_testaments(realm::Session& session, realm::Testament::Scope scope) override {
    testaments_.flush(session, scope);
  }

  // Deferred until the sessions have ended, and the streams have recorded the schedules that this
  // leader has fired.
  void on_shutdown() override { resign_.request(); }

  Environment environment_;
  ListenSetup listen_;
  // The components are notified of each change in the order of these declarations.
  Membership membership_{environment_};
  PeerLinks links_{environment_, membership_};
  DepartedNodes departed_{environment_, membership_};
  HistorySync history_{environment_, membership_, links_};
  RemoteSessions remote_sessions_{environment_, membership_, links_};
  CallRelay calls_{environment_, links_, remote_sessions_.proxies()};
  GapNotifier gaps_{environment_, membership_, links_};
  ProposalThrottle throttle_{environment_, membership_, links_};
  ReplicationBarrier barrier_{environment_, membership_, links_, gaps_, throttle_};
  SessionPublisher session_publisher_{environment_, membership_, barrier_};
  RegistrationArbiter registration_arbiter_{environment_, membership_};
  TestamentSync testaments_{environment_, membership_, barrier_};
  RetainedEventSync retained_sync_{environment_, membership_, barrier_};
  EpochFilter filter_{environment_, membership_, links_};
  LeaderChannel leader_channel_{environment_, membership_, links_};
  FencedPublishCounter fenced_counter_{environment_, membership_, leader_channel_};
  LocalOwnership local_ownership_{environment_, membership_, filter_, fenced_counter_};
  EventForwarder events_{environment_, {membership_, links_, gaps_, local_ownership_, filter_}};
  std::shared_ptr<ListenForwarder> listen_forwarder_ = std::make_shared<ListenForwarder>(
      environment_, ListenForwarder::Dependencies{membership_, links_, leader_channel_, barrier_,
                                                  local_ownership_, listen_.settings});
  OwnershipNotifier ownership_notifier_{environment_, membership_};
  ListenLeader listen_leader_{environment_, membership_, leader_channel_, listen_};
  StateDirectory directory_{environment_, membership_, links_};
  ParkedListRelay parked_lists_{environment_, links_};
  StateTransfers transfers_{environment_, membership_, links_, events_};
  StateFetcher fetcher_{environment_, {membership_, links_, directory_, transfers_, parked_lists_}};
  StateOfferer offerer_{environment_, membership_, links_, transfers_};
  DeferredTask resign_{environment_, [this] {
                         membership_.resign();
                         offerer_.start();
                       }};
};

}  // namespace spillway::cluster
