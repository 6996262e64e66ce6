// A node's place in the cluster, as the parts that hold work for it see it. It belongs to the
// realm's thread.
#pragma once

#include <cstdint>
#include <functional>

namespace spillway::cluster {

// One stay of one node in the cluster. A later stay, of any node, has a higher number. A node that
// was taken for dead comes back as a new member.
enum class MemberId : std::uint64_t {};

class Standing {
 public:
  virtual ~Standing() = default;

  // Zero until the node has joined, and from its expulsion until it has joined again.
  virtual MemberId self() const = 0;
  // Nonzero while this node leads and its lease holds. It is higher with each change of leader.
  virtual std::uint64_t term() const = 0;
  // Whether it has left or was expelled. That is for good, and false for one not yet heard of.
  virtual bool is_gone(MemberId member) const = 0;
  // Hears, on a later turn, that any of these may have changed.
  virtual void watch(std::function<void()> watcher) = 0;
};

}  // namespace spillway::cluster
