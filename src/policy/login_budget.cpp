#include "policy/login_budget.hpp"

#include <algorithm>

#include "base/log.hpp"

namespace spillway::policy {

LoginBudget::Claim::Claim(const Account& account, std::function<void()> on_evicted)
    : account_(account),
      on_evicted_(std::make_shared<std::function<void()>>(std::move(on_evicted))) {}

void LoginBudget::Claim::resize(std::size_t bytes) {
  LoginBudget& budget = account_.budget;
  const std::scoped_lock lock(budget.mutex_);
  budget.remove(*this);
  if (bytes == 0 || is_evicted_) return;
  // Whatever the other limits allow must fit while the router is quiet.
  bytes = std::min(bytes, budget.limit_ / 2);
  entry_ = budget.claims_.emplace(bytes, this);
  budget.used_ += bytes;
  while (budget.used_ > budget.limit_) budget.evict(*budget.claims_.begin()->second);
}

std::size_t LoginBudget::used() const {
  const std::scoped_lock lock(mutex_);
  return used_;
}

std::uint64_t LoginBudget::evictions() const {
  const std::scoped_lock lock(mutex_);
  return evictions_;
}

std::string LoginBudget::refusal() const {
  return fmt::format("unfinished logins are at their limit of {} bytes, and this is the largest",
                     limit_);
}

void LoginBudget::remove(Claim& claim) {
  if (!claim.entry_) return;
  used_ -= (*claim.entry_)->first;
  claims_.erase(*claim.entry_);
  claim.entry_.reset();
}

void LoginBudget::evict(Claim& claim) {
  remove(claim);
  claim.is_evicted_ = true;
  ++evictions_;
  claim.account_.post([on_evicted = std::weak_ptr(claim.on_evicted_)] {
    if (const auto action = on_evicted.lock()) (*action)();
  });
}

}  // namespace spillway::policy
