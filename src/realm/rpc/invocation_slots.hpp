// Counts the pending invocations of each callee that registered with `concurrency`. Owned by the
// realm's thread on the callee's node, which sees the invocations from every node.
#pragma once

#include <cstdint>
#include <unordered_map>

#include "policy/limits.hpp"
#include "realm/rpc/registry.hpp"

namespace spillway::realm {

class InvocationSlots {
 public:
  explicit InvocationSlots(const policy::Limits& limits) : limits_(limits) {}

  bool has_room(const Callee& callee, RegistrationId registration) const;
  void take(const Callee& callee, RegistrationId registration, RequestId invocation,
            bool is_progressive);
  // The callee has sent its final YIELD or ERROR.
  void release(SessionId callee, RequestId invocation);
  // The call has ended before the callee responded. A callee that was not interrupted is still
  // working, so the slot stays taken until it responds.
  void abandon(SessionId callee, RequestId invocation, bool was_interrupted);
  void remove(SessionId callee) { callees_.erase(callee); }

 private:
  struct Slot {
    RegistrationId registration;
    bool is_progressive;
  };
  struct Load {
    std::unordered_map<RequestId, Slot> slots;
    std::unordered_map<RegistrationId, std::uint64_t> taken;
  };

  const policy::Limits& limits_;
  std::unordered_map<SessionId, Load> callees_;
};

// The error for a call whose callees are all at their concurrency limit.
WampError callee_is_busy();

}  // namespace spillway::realm
