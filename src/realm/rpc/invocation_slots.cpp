#include "realm/rpc/invocation_slots.hpp"

namespace spillway::realm {

bool InvocationSlots::has_room(const Callee& callee, RegistrationId registration) const {
  if (callee.concurrency == 0) return true;
  const auto load = callees_.find(callee.session->id);
  if (load == callees_.end()) return true;
  const auto taken = load->second.taken.find(registration);
  return taken == load->second.taken.end() || taken->second < callee.concurrency;
}

void InvocationSlots::take(const Callee& callee, RegistrationId registration, RequestId invocation,
                           bool is_progressive) {
  if (callee.concurrency == 0) return;
  Load& load = callees_[callee.session->id];
  load.slots.emplace(invocation, Slot{registration, is_progressive});
  ++load.taken[registration];
}

void InvocationSlots::release(SessionId callee, RequestId invocation) {
  const auto load = callees_.find(callee);
  if (load == callees_.end()) return;
  const auto slot = load->second.slots.extract(invocation);
  if (slot.empty()) return;
  const auto taken = load->second.taken.find(slot.mapped().registration);
  if (--taken->second == 0) load->second.taken.erase(taken);
}

void InvocationSlots::abandon(SessionId callee, RequestId invocation, bool was_interrupted) {
  const auto load = callees_.find(callee);
  if (load == callees_.end()) return;
  const auto& slots = load->second.slots;
  const auto slot = slots.find(invocation);
  if (slot == slots.end()) return;
  // A callee that waits for further parts will never respond. The last condition bounds memory use
  // if a callee has a huge limit and never responds.
  if (was_interrupted || slot->second.is_progressive || slots.size() > limits_.max_pending_calls) {
    release(callee, invocation);
  }
}

WampError callee_is_busy() {
  return {error::kLimitExceeded,
          "the callee has as many unanswered invocations as it registered for (concurrency)"};
}

}  // namespace spillway::realm
