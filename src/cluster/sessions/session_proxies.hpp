// Proxies that represent, in a realm, sessions whose connections are elsewhere. Owned by the
// realm's thread.
#pragma once

#include <memory>
#include <unordered_map>

#include "cluster/link/peer_link.hpp"
#include "cluster/state/records.hpp"

namespace spillway::cluster {

// The peer of such a session. It passes what the realm sends on to the session's own node.
class SessionProxy final : public policy::NullPeer {
 public:
  using BacklogCallback = std::function<void(const policy::BacklogReport&)>;

  class Route {
   public:
    virtual ~Route() = default;
    virtual void send(const SessionProxy& to, const FrameRef& frame) = 0;
    virtual void close(const SessionProxy& /*proxy*/, const policy::CloseRequest& /*request*/) {}
    virtual void report_backlog(const SessionProxy& /*proxy*/,
                                const BacklogCallback& /*callback*/) {}
  };

  SessionProxy(const SessionRecord& session_record, Route& route);

  // The session must be remote.
  static const SessionProxy& of(const realm::Session& session) {
    return static_cast<const SessionProxy&>(session.peer);
  }

  SessionId session() const { return session_; }
  MemberId member() const { return member_; }

  void send(const FrameRef& frame) override { route_.send(*this, frame); }
  void close(policy::CloseRequest close_request) override { route_.close(*this, close_request); }
  void report_backlog(BacklogCallback callback) override { route_.report_backlog(*this, callback); }

 private:
  SessionId session_;
  MemberId member_;
  Route& route_;
};

class SessionProxies {
 public:
  SessionProxies(realm::Realm& realm, SessionProxy::Route& route) : realm_(realm), route_(route) {}

  realm::Session* add(const SessionRecord& session_record);
  void remove(SessionId id);

  // Null unless the session is one of these proxies.
  realm::Session* find(SessionId id) const;
  std::vector<realm::Session*> of(MemberId member) const;

 private:
  realm::Realm& realm_;
  SessionProxy::Route& route_;
  std::unordered_map<SessionId, std::unique_ptr<SessionProxy>> proxies_;
};

}  // namespace spillway::cluster
