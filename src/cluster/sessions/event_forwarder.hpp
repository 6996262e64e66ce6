// Sends each event published here, once, to every node that has a matching subscriber, and hands
// events from other nodes to the local broker. Owned by the realm's thread.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "cluster/listen/local_ownership.hpp"
#include "cluster/sessions/gap_notifier.hpp"

namespace spillway::cluster {

class EventForwarder final : private realm::Observer,
                             private PeerLinks::Observer,
                             private MembershipObserver {
 public:
  // All of these must outlive the forwarder.
  struct Dependencies {
    Membership& membership;
    PeerLinks& links;
    GapNotifier& gaps;
    const LocalOwnership& local_ownership;
    EpochFilter& filter;
  };

  EventForwarder(const Environment& environment, const Dependencies& deps);

  void forward(const realm::Publication& publication);

  std::uint64_t sent() const { return sent_; }
  std::uint64_t received() const { return received_; }
  // The node that sent the event which the broker is routing now. Zero for this node's own.
  MemberId origin() const { return origin_; }

 private:
  // How many subscribers a pattern has on each node.
  using Interest = std::vector<std::pair<MemberId, std::size_t>>;

  void on_subscribe(realm::Session& session, const realm::Subscription& subscription) override;
  void on_unsubscribe(realm::Session& session, const realm::Subscription& subscription) override;
  void on_link_opened(PeerLink& link) override;
  void on_link_drained() override { report_discarded(); }
  void on_node_joined() override { published_before_joining_ = false; }

  void receive(wire::Reader& fields);
  void report_discarded();

  realm::Broker& broker_;
  Dependencies deps_;
  wamp::PatternIndex<Interest> interest_;
  std::vector<MemberId> targets_;
  std::map<std::string, std::uint64_t> discarded_;  // counts by topic, not yet reported
  MemberId origin_{};
  bool published_before_joining_ = false;
  std::uint64_t sent_ = 0;
  std::uint64_t received_ = 0;
};

}  // namespace spillway::cluster
