// Counts the publications that this node refuses its listeners, and tells the leader, which lists
// them. It belongs to the realm's thread.
#pragma once

#include <map>
#include <set>

#include "cluster/listen/mail.hpp"

namespace spillway::cluster {

// What the leader is told of one listener. Mail carries only WAMP messages, so on a link this is
// the details of an EVENT, whose ids mean nothing.
struct FenceReport {
  static FenceReport from(const wamp::Message& letter);
  FrameRef to_letter() const;

  ListenerId listener{};
  std::uint64_t total = 0;
};

class FenceTally final : private Part {
 public:
  FenceTally(const Environment& environment, Membership& membership, Mail& mail);

  void count(SessionId session, ListenerId listener);

 private:
  using Key = std::pair<SessionId, ListenerId>;

  void on_added(const Fact& fact) override;
  void on_removed(const Fact& fact, Removal removal) override;

  void report();

  Membership& membership_;
  Mail& mail_;
  std::map<Key, std::uint64_t> totals_;
  std::set<Key> unreported_;
  Deferred reporter_;
};

}  // namespace spillway::cluster
