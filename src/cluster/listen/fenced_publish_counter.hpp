// Counts each listener's fenced publications on this node, and reports the totals to the leader,
// which answers spillway.listen.list. Owned by the realm's thread.
#pragma once

#include <map>
#include <set>

#include "cluster/listen/leader_channel.hpp"

namespace spillway::cluster {

// One listener's total. LeaderChannel carries only WAMP messages, so this travels as the details of
// an EVENT whose ids are unused.
struct FenceReport {
  static FenceReport from(const wamp::Message& message);
  FrameRef to_frame() const;

  ListenerId listener{};
  std::uint64_t total = 0;
};

class FencedPublishCounter final : private MembershipObserver {
 public:
  FencedPublishCounter(const Environment& environment, Membership& membership,
                       LeaderChannel& leader_channel);

  void count(SessionId session, ListenerId listener);

 private:
  using Key = std::pair<SessionId, ListenerId>;

  void on_added(const Record& record) override;
  void on_removed(const Record& record, Removal removal) override;

  void report();

  Membership& membership_;
  LeaderChannel& leader_channel_;
  std::map<Key, std::uint64_t> totals_;
  std::set<Key> unreported_;
  DeferredTask reporter_;
};

}  // namespace spillway::cluster
