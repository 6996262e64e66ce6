// Handles the listen calls of this node's sessions. It proposes new listeners and deletions to the
// state log, forwards every other call to the leader, and resends pending calls to a new leader. It
// also delivers the leader's offers to the providers, and answers an accept when its Ownership
// record is applied: the leader's reply matters only for a refusal. Owned by the realm's thread.
#pragma once

#include <map>
#include <optional>

#include "cluster/listen/leader_channel.hpp"
#include "cluster/listen/local_ownership.hpp"
#include "cluster/sessions/replication_barrier.hpp"
#include "listen/listen_backend.hpp"

namespace spillway::cluster {

class ListenForwarder final : public listen::ListenBackend,
                              private MembershipObserver,
                              private PeerLinks::Observer {
 public:
  // All of these must outlive the forwarder.
  struct Dependencies {
    Membership& membership;
    PeerLinks& links;
    LeaderChannel& leader_channel;
    ReplicationBarrier& barrier;
    LocalOwnership& local_ownership;
    const listen::Settings& settings;
  };

  ListenForwarder(const Environment& environment, const Dependencies& deps);

  void start(const realm::ProcedureCall& call, listen::Pattern pattern, const std::string& group,
             const listen::ListenOptions& terms) override;
  void delete_topic(const realm::ProcedureCall& call, const std::string& topic) override;
  void forward_call(std::string_view uri, const realm::ProcedureCall& call,
                    Handler handler) override;
  std::vector<listen::Owner> owners_of(std::string_view topic) const override;

 private:
  struct Pending {
    SessionId session{};
    FrameRef call;
    std::optional<realm::Reply> reply;  // empty for a call that the forwarder made itself
    std::optional<OfferId> accepted_offer;
  };

  void on_added(const Record& record) override;
  void on_removed(const Record& record, Removal removal) override;
  void on_lease_changed() override;
  void on_link_broken(PeerLink& link, PeerLinks::Break how) override;

  // Refuses the call, and returns true, unless the node is a member with a lease.
  bool refuse_if_cut_off(const realm::Reply& reply) const;
  RequestId call_leader(SessionId session, std::string_view uri, const Value& arguments,
                        std::optional<realm::Reply> reply);
  void send_to_leader(const Pending& pending);
  std::optional<realm::Reply> complete(RequestId request);
  void on_ownership(const Ownership& ownership);
  void on_leader_message(SessionId session, const wamp::Message& message);
  void on_offer(SessionId id, const wamp::Payload& payload);

  const Environment& environment_;
  Dependencies deps_;
  std::map<RequestId, Pending> pending_;
  std::map<std::pair<SessionId, OfferId>, RequestId> accepts_;
  RequestId last_request_{};
  std::uint64_t last_listener_ = 0;
};

}  // namespace spillway::cluster
