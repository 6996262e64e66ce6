// Counts the publications that this node refuses its listeners, and tells the leader, which lists
// them. It belongs to the realm's thread.
#pragma once

#include <map>
#include <set>

#include "cluster/listen/mail.hpp"

namespace spillway::cluster {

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
