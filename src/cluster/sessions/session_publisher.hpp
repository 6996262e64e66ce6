// Replicates this node's sessions, subscriptions and registrations through the state log, and
// proposes them all again whenever the node rejoins. Owned by the realm's thread.
#pragma once

#include "cluster/sessions/replication_barrier.hpp"

namespace spillway::cluster {

class SessionPublisher final : private realm::Observer, private MembershipObserver {
 public:
  SessionPublisher(const Environment& environment, Membership& membership,
                   ReplicationBarrier& barrier);

  // Call it after a reload, which may have changed a session's role, authid or authextra.
  void sync_identities();

 private:
  void on_join(realm::Session& session) override;
  void on_leave(realm::Session& session) override;
  void on_login_changed(realm::Session& session) override;
  void on_park(realm::Session& parked) override;
  void on_unpark(realm::Session& parked) override { on_leave(parked); }
  void on_subscribe(realm::Session& session, const realm::Subscription& subscription) override;
  void on_subscribe_again(realm::Session& session,
                          const realm::Subscription& subscription) override;
  void on_unsubscribe(realm::Session& session, const realm::Subscription& subscription) override;
  void on_register(realm::Session& session, const realm::Registration& registration) override;
  void on_unregister(realm::Session& session, const realm::Registration& registration) override;
  void on_revoke(realm::Session& session, const realm::Registration& registration,
                 std::string_view reason) override;
  void on_slow(realm::Session& session, policy::LimitKind limit,
               const policy::BacklogReport& report) override;
  void on_recovered(realm::Session& session, std::uint64_t dropped) override;

  void on_node_joined() override;
  void on_added(const Record& record) override;
  void on_updated(const SessionRecord& session_record) override { sync_identity(session_record); }

  // Proposes a local session's current identity, if the record has a different one.
  void sync_identity(const SessionRecord& session_record);
  void propose_identity(const realm::Session& session);

  realm::Realm& realm_;
  Membership& membership_;
  ReplicationBarrier& barrier_;
};

}  // namespace spillway::cluster
