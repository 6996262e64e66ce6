// A read-only view of this node's membership, for components such as the store that assign work to
// members. Owned by the realm's thread.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

namespace spillway::cluster {

// Identifies one membership of one node, from joining to leaving. Later memberships have higher
// ids. A node that was expelled rejoins with a new id.
enum class MemberId : std::uint64_t {};

class MembershipView {
 public:
  virtual ~MembershipView() = default;

  // Zero until the node has joined, and from its expulsion until it has joined again.
  virtual MemberId self() const = 0;
  // Nonzero while this node is the leader and holds its lease. It grows with each new leader.
  virtual std::uint64_t term() const = 0;
  // Whether the member has left or was expelled, which is permanent. False for an id that this
  // node's copy of the log has not reached.
  virtual bool is_gone(MemberId member) const = 0;
  // The present members, as far as this node's copy of the log has them.
  virtual std::vector<MemberId> members() const = 0;
  // `watcher` is called, on a later loop turn, when any of the above may have changed.
  virtual void watch(std::function<void()> watcher) = 0;
};

}  // namespace spillway::cluster
