// Tells this node's subscribers of events that were lost between nodes. It belongs to the realm's
// thread.
#pragma once

#include <map>
#include <optional>
#include <unordered_map>

#include "cluster/link/links.hpp"

namespace spillway::cluster {

class Gaps final : private realm::Observer, private Links::Observer, private Part {
 public:
  Gaps(const Environment& environment, Membership& membership, Links& links);

  // Without `dropped`, nobody knows how many events are missing, or whether any is.
  void tell(realm::Session& session, const realm::Subscription& subscription,
            std::optional<std::uint64_t> dropped = std::nullopt);
  void tell_subscribers_of(std::string_view topic, std::uint64_t dropped);

  // How often every subscriber had to be told.
  std::uint64_t count() const { return count_; }

 private:
  void on_subscribe(realm::Session& session, const realm::Subscription& subscription) override;
  void on_unsubscribe(realm::Session& session, const realm::Subscription& subscription) override;
  void on_link_broken(Link& link, Links::Break how) override;
  void on_exited() override { tell_everyone(); }

  void tell_everyone();

  realm::Broker& broker_;
  Membership& membership_;
  // For a session that may yet subscribe to the notices.
  std::unordered_map<SessionId, std::map<SubscriptionId, Value>> untold_;
  std::uint64_t count_ = 0;
};

}  // namespace spillway::cluster
