// Sends gap notices to this node's subscribers when events are lost between nodes. Owned by the
// realm's thread.
#pragma once

#include <optional>

#include "cluster/link/peer_links.hpp"

namespace spillway::cluster {

class GapNotifier final : private PeerLinks::Observer, private MembershipObserver {
 public:
  GapNotifier(const Environment& environment, Membership& membership, PeerLinks& links);

  // Without `dropped`, the number of missing events is unknown, and may be zero.
  void notify(realm::Session& session, const realm::Subscription& subscription,
              std::optional<std::uint64_t> dropped = std::nullopt);
  void notify_subscribers_of(std::string_view topic, std::uint64_t dropped);

  // How often all subscribers were notified at once.
  std::uint64_t count() const { return count_; }

 private:
  void on_link_broken(PeerLink& link, PeerLinks::Break how) override;
  void on_node_left() override { notify_all_subscribers(); }

  void notify_all_subscribers();

  realm::Broker& broker_;
  Membership& membership_;
  std::uint64_t count_ = 0;
};

}  // namespace spillway::cluster
