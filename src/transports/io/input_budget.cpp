#include "transports/io/input_budget.hpp"

namespace spillway::transports {

void InputBudget::unhold(std::size_t bytes) {
  held_ -= bytes;
  if (!has_waiters_) return;
  const std::scoped_lock lock(mutex_);
  grant_to_waiters();
}

bool InputBudget::request(Claim& claim) {
  const std::scoped_lock lock(mutex_);
  auto& waiters = is_small(claim.size) ? small_waiters_ : large_waiters_;
  // Set first, so that an unhold() that try_grant() does not see will look for waiters.
  const bool had_waiters = has_waiters_.exchange(true);
  if (waiters.empty() && try_grant(claim)) {
    has_waiters_ = had_waiters;
    return true;
  }
  claim.place = waiters.insert(waiters.end(), &claim);
  return false;
}

void InputBudget::release(Claim& claim) {
  const std::scoped_lock lock(mutex_);
  if (claim.is_granted.exchange(false)) {
    held_ += claim.held;
    granted_ -= claim.size;
  } else {
    (is_small(claim.size) ? small_waiters_ : large_waiters_).erase(claim.place);
  }
  grant_to_waiters();
}

bool InputBudget::try_grant(Claim& claim) {
  const std::size_t ceiling = is_small(claim.size) ? limit_ : limit_ - limit_ / 8;
  const bool fits = held_ - claim.held + granted_ + claim.size <= ceiling;
  // One message at a time can always be finished, even if waiting connections hold the rest.
  if (!fits && (granted_ > 0 || held_ > limit_)) return false;
  granted_ += claim.size;
  held_ -= claim.held;
  claim.is_granted = true;
  return true;
}

// The oldest and the newest waiter take turns. Nobody starves, and a newcomer need not wait until
// a long line of stalled senders has been found out, one by one.
void InputBudget::grant_to_waiters() {
  for (auto* waiters : {&small_waiters_, &large_waiters_}) {
    while (!waiters->empty()) {
      Claim& claim = newest_is_next_ ? *waiters->back() : *waiters->front();
      if (!try_grant(claim)) break;
      newest_is_next_ = !newest_is_next_;
      waiters->erase(claim.place);
      claim.on_granted();
    }
  }
  has_waiters_ = !small_waiters_.empty() || !large_waiters_.empty();
}

}  // namespace spillway::transports
