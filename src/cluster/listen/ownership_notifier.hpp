// Publishes on_provider and on_owner to this node's subscribers when the state log changes a
// topic's owner. Owned by the realm's thread.
#pragma once

#include <set>
#include <string>

#include "cluster/membership.hpp"

namespace spillway::cluster {

class OwnershipNotifier final : private realm::Observer, private MembershipObserver {
 public:
  OwnershipNotifier(const Environment& environment, Membership& membership);

 private:
  void on_subscribe(realm::Session& session, const realm::Subscription& subscription) override;
  void on_added(const Record& record) override;
  void on_removed(const Record& record, Removal removal) override;
  void on_lease_changed() override;

  void update_provided(const std::string& topic);
  void publish_provider_status(const std::string& topic, bool provided, bool deleted = false);
  void publish_owner_change(const Ownership& ownership, SessionId owner);
  void forget_deletion(const std::string& topic);
  void forget_deletions();

  realm::Broker& broker_;
  Membership& membership_;
  std::set<std::string> provided_;  // topics last reported as provided
};

}  // namespace spillway::cluster
