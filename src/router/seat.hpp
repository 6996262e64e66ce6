// A link's other half, on the realm's thread. Where that is the link's thread too, it calls the
// link directly; otherwise it hands off.
#pragma once

#include "policy/peer.hpp"
#include "router/hosted_realm.hpp"

namespace spillway::router {

class Seat final : public policy::Peer {
 public:
  Seat(HostedRealm& hosted, Link& link, Worker& link_worker, const policy::PeerInfo& info)
      : hosted_(hosted), link_(link), link_worker_(link_worker), info_(info) {}

  void open(const std::optional<SlowClientPolicy>& host_policy) {
    session_ = hosted_.realm.open(*this, host_policy);
  }
  void receive(wamp::Message& message) { hosted_.realm.receive(session_, message); }
  // The link may read it too, once a frame for this session has reached it.
  SessionId session() const { return session_; }

  const policy::PeerInfo& info() const override { return info_; }
  void send(const FrameRef& frame) override;
  void set_policy(const SlowClientPolicy& policy) override;
  void pause(bool paused) override;
  void report_backlog(std::function<void(const policy::BacklogReport&)> answer) override;
  void close(policy::Farewell farewell) override;

 private:
  bool is_with_link() const { return &link_worker_ == &hosted_.home; }
  void tell_link(Task task);

  HostedRealm& hosted_;
  Link& link_;
  Worker& link_worker_;
  const policy::PeerInfo& info_;
  SessionId session_{};
};

}  // namespace spillway::router
