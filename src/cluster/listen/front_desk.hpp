// Takes the listen calls of this node's sessions. Listeners and deletions go into the shared log,
// and all else to the leader, and again to its successor. It belongs to the realm's thread.
#pragma once

#include <map>
#include <optional>

#include "cluster/listen/holdings.hpp"
#include "cluster/listen/mail.hpp"
#include "cluster/sessions/holdback.hpp"
#include "realm/listen/desk.hpp"

namespace spillway::cluster {

class FrontDesk final : public realm::listen::Desk, private Part, private Links::Observer {
 public:
  // All of these outlive it.
  struct Parts {
    Membership& membership;
    Links& links;
    Mail& mail;
    Holdback& holdback;
    Holdings& holdings;
    const realm::listen::Settings& settings;
  };

  FrontDesk(const Environment& environment, const Parts& parts);

  void start(const realm::ProcedureCall& call, realm::listen::Pattern pattern,
             const std::string& group, const realm::listen::Terms& terms) override;
  void delete_topic(const realm::ProcedureCall& call, const std::string& topic) override;
  void pass_on(std::string_view uri, const realm::ProcedureCall& call, Handler handler) override;
  std::vector<realm::listen::Owner> owners_of(std::string_view topic) const override;

 private:
  struct Pending {
    SessionId session{};
    FrameRef call;
    std::optional<realm::Reply> reply;  // none for a call of the desk's own
    std::optional<OfferId> accepts;
  };

  void on_added(const Fact& fact) override;
  void on_removed(const Fact& fact, Removal removal) override;
  void on_lease() override;
  void on_link_broken(Link& link, Links::Break how) override;

  // Whether it has refused the call, because the node is not a member with a lease.
  bool refuse_if_cut_off(const realm::Reply& reply) const;
  RequestId ask(SessionId session, std::string_view uri, const Value& arguments,
                std::optional<realm::Reply> reply);
  void send_to_leader(const Pending& pending);
  std::optional<realm::Reply> conclude(RequestId request);
  void on_ownership(const Ownership& ownership);
  void on_mail(SessionId session, const wamp::Message& message);
  void on_offer(SessionId id, const wamp::Payload& payload);

  const Environment& environment_;
  Parts parts_;
  std::map<RequestId, Pending> pending_;
  std::map<std::pair<SessionId, OfferId>, RequestId> accepts_;
  RequestId last_request_{};
  std::uint64_t last_listener_ = 0;
};

}  // namespace spillway::cluster
