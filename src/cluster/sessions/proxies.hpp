// The sessions that a realm holds on behalf of connections that are elsewhere. It belongs to the
// realm's thread.
#pragma once

#include <memory>
#include <unordered_map>

#include "cluster/link/link.hpp"
#include "cluster/state/facts.hpp"

namespace spillway::cluster {

// What a realm says to such a session goes to the node that has its connection.
class Proxy final : public SilentPeer {
 public:
  using BacklogAnswer = std::function<void(const policy::BacklogReport&)>;

  class Route {
   public:
    virtual ~Route() = default;
    virtual void send(const Proxy& to, const FrameRef& frame) = 0;
    virtual void close(const Proxy& /*proxy*/, const policy::Farewell& /*farewell*/) {}
    virtual void report_backlog(const Proxy& /*proxy*/, const BacklogAnswer& /*answer*/) {}
  };

  Proxy(const Profile& profile, Route& route);

  // The session must be a remote one.
  static const Proxy& of(const realm::Session& session) {
    return static_cast<const Proxy&>(session.peer);
  }

  SessionId session() const { return session_; }
  MemberId member() const { return member_; }

  void send(const FrameRef& frame) override { route_.send(*this, frame); }
  void close(policy::Farewell farewell) override { route_.close(*this, farewell); }
  void report_backlog(BacklogAnswer answer) override { route_.report_backlog(*this, answer); }

 private:
  SessionId session_;
  MemberId member_;
  Route& route_;
};

class Proxies {
 public:
  Proxies(realm::Realm& realm, Proxy::Route& route) : realm_(realm), route_(route) {}

  realm::Session* add(const Profile& profile);
  void remove(SessionId id);

  // Null unless it is one of these.
  realm::Session* find(SessionId id) const;
  std::vector<realm::Session*> of(MemberId member) const;

 private:
  realm::Realm& realm_;
  Proxy::Route& route_;
  std::unordered_map<SessionId, std::unique_ptr<Proxy>> proxies_;
};

}  // namespace spillway::cluster
