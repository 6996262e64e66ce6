// Mirrors the other nodes' sessions into this node's realm, with their subscriptions and
// registrations, so that the broker, the dealer and the meta API see a single router. Owned by the
// realm's thread.
#pragma once

#include <map>
#include <set>

#include "cluster/link/peer_links.hpp"
#include "cluster/sessions/session_proxies.hpp"

namespace spillway::cluster {

class RemoteSessions final : private MembershipObserver,
                             private PeerLinks::Observer,
                             private SessionProxy::Route {
 public:
  RemoteSessions(const Environment& environment, Membership& membership, PeerLinks& links);

  const SessionProxies& proxies() const { return proxies_; }

 private:
  void on_added(const Record& record) override;
  void on_removed(const Record& record, Removal removal) override;
  void on_updated(const SessionRecord& session_record) override;

  void on_link_broken(PeerLink& link, PeerLinks::Break how) override;
  void on_link_health(PeerLink& link) override;
  void on_link_drained() override { remove_departed(); }

  void send(const SessionProxy& to, const FrameRef& frame) override;
  void close(const SessionProxy& proxy, const policy::CloseRequest& close_request) override;
  void report_backlog(const SessionProxy& proxy,
                      const SessionProxy::BacklogCallback& callback) override;

  void add_callee(const RegistrationRecord& callee);
  void remove_callee(const RegistrationRecord& callee, Removal removal);
  void remove_departed();
  void on_kill(wire::Reader& fields);
  void on_backlog_request(PeerLink& link, wire::Reader& fields);
  void on_backlog_report(PeerLink& link, wire::Reader& fields);

  realm::Realm& realm_;
  PeerLinks& links_;
  SessionProxies proxies_;
  // Sessions that have left according to the log, but whose last replies may still be on the link.
  std::set<SessionId> departed_;
  std::map<MemberId, std::map<std::uint64_t, SessionProxy::BacklogCallback>> backlog_requests_;
  std::uint64_t last_request_ = 0;
  std::vector<SessionProxy::BacklogCallback> failed_requests_;
  DeferredTask fail_requests_;
};

}  // namespace spillway::cluster
