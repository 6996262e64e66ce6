// Sends each event that begins here, once, to every node that has a subscriber for it, and routes
// those that come. It belongs to the realm's thread.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "cluster/listen/holdings.hpp"
#include "cluster/sessions/gaps.hpp"

namespace spillway::cluster {

class Events final : private realm::Observer, private Links::Observer, private Part {
 public:
  // All of these outlive it.
  struct Parts {
    Membership& membership;
    Links& links;
    Gaps& gaps;
    const Holdings& holdings;
    EpochFilter& filter;
  };

  Events(const Environment& environment, const Parts& parts);

  void forward(const realm::Publication& publication);

  std::uint64_t sent() const { return sent_; }
  std::uint64_t received() const { return received_; }

 private:
  // How many subscribers a pattern has on each node.
  using Interest = std::vector<std::pair<MemberId, std::size_t>>;

  void on_subscribe(realm::Session& session, const realm::Subscription& subscription) override;
  void on_unsubscribe(realm::Session& session, const realm::Subscription& subscription) override;
  void on_link_opened(Link& link) override;
  void on_link_drained() override { tell_of_discarded(); }
  void on_entered() override { published_alone_ = false; }

  void receive(wire::Reader& fields);
  void tell_of_discarded();

  realm::Broker& broker_;
  Parts parts_;
  wamp::PatternIndex<Interest> interest_;
  std::vector<MemberId> targets_;
  std::map<std::string, std::uint64_t> discarded_;  // by topic, and not yet told
  bool published_alone_ = false;
  std::uint64_t sent_ = 0;
  std::uint64_t received_ = 0;
};

}  // namespace spillway::cluster
