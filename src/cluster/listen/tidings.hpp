// Tells this node's subscribers and admins who provides what, as the shared log has it. It belongs
// to the realm's thread.
#pragma once

#include <set>
#include <string>

#include "cluster/membership.hpp"

namespace spillway::cluster {

class Tidings final : private realm::Observer, private Part {
 public:
  Tidings(const Environment& environment, Membership& membership);

 private:
  void on_subscribe(realm::Session& session, const realm::Subscription& subscription) override;
  void on_added(const Fact& fact) override;
  void on_removed(const Fact& fact, Removal removal) override;
  void on_lease() override;

  void review(const std::string& topic);
  void tell(const std::string& topic, bool provided, bool deleted = false);
  void tell_admins(const Ownership& ownership, SessionId owner);
  void forget_deletion(const std::string& topic);
  void forget_deletions();

  realm::Broker& broker_;
  Membership& membership_;
  std::set<std::string> provided_;  // as their subscribers were last told
};

}  // namespace spillway::cluster
