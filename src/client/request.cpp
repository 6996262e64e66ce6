#include "client/request.hpp"

#include <utility>

namespace spillway {

std::vector<client::Task> PendingCall::Impl::settle(client::Outcome outcome) {
  const std::lock_guard lock(mutex_);
  if (!outcome_) outcome_.emplace(std::move(outcome));
  settled_.notify_all();
  return std::exchange(continuations_, {});
}

bool PendingCall::Impl::settled() const {
  const std::lock_guard lock(mutex_);
  return outcome_.has_value();
}

bool PendingCall::Impl::wait() const {
  std::unique_lock lock(mutex_);
  while (!outcome_ && std::chrono::steady_clock::now() < deadline.load()) {
    settled_.wait_until(lock, deadline.load());
  }
  return outcome_.has_value();
}

bool PendingCall::Impl::continue_with(const client::Task& continuation) {
  const std::lock_guard lock(mutex_);
  if (outcome_) return false;
  continuations_.push_back(continuation);
  return true;
}

const client::Response& PendingCall::Impl::response() const {
  const std::lock_guard lock(mutex_);
  const client::Outcome& outcome = outcome_.value();
  if (!outcome) throw Error(outcome.error());
  return *outcome;
}

std::optional<Error> PendingCall::Impl::error() const {
  const std::lock_guard lock(mutex_);
  if (!outcome_ || *outcome_) return std::nullopt;
  return outcome_->error();
}

}  // namespace spillway
