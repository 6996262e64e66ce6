// Keeps the other nodes' sessions in this node's realm, with their subscriptions and registrations,
// so that the broker, the dealer and the meta API see one router. It belongs to the realm's thread.
#pragma once

#include <map>
#include <set>

#include "cluster/link/links.hpp"
#include "cluster/sessions/proxies.hpp"

namespace spillway::cluster {

class Mirror final : private Part, private Links::Observer, private Proxy::Route {
 public:
  Mirror(const Environment& environment, Membership& membership, Links& links);

  const Proxies& proxies() const { return proxies_; }

 private:
  void on_added(const Fact& fact) override;
  void on_removed(const Fact& fact, Removal removal) override;

  void on_link_broken(Link& link, Links::Break how) override;
  void on_link_health(Link& link) override;
  void on_link_drained() override { remove_departed(); }

  void send(const Proxy& to, const FrameRef& frame) override;
  void close(const Proxy& proxy, const policy::Farewell& farewell) override;
  void report_backlog(const Proxy& proxy, const Proxy::BacklogAnswer& answer) override;

  void add_callee(const Registered& callee);
  void remove_departed();
  void on_kill(wire::Reader& fields);
  void on_backlog_question(Link& link, wire::Reader& fields);
  void on_backlog_answer(Link& link, wire::Reader& fields);

  realm::Realm& realm_;
  Links& links_;
  Proxies proxies_;
  // They have left by the log, while their last answers are still on the link.
  std::set<SessionId> departed_;
  std::map<MemberId, std::map<std::uint64_t, Proxy::BacklogAnswer>> questions_;
  std::uint64_t last_question_ = 0;
  std::vector<Proxy::BacklogAnswer> unanswerable_;
  Deferred give_up_questions_;
};

}  // namespace spillway::cluster
