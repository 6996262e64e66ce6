// What all the bridge's connections share. Thread-safe.
#pragma once

#include <chrono>
#include <functional>
#include <mutex>
#include <string>
#include <unordered_map>
#include <utility>

#include "base/expected.hpp"
#include "bridge/replay_guard.hpp"
#include "policy/limits.hpp"
#include "policy/rate_limit.hpp"

namespace spillway::bridge {

// The rate limits of logins. HTTP clients open connections freely, so an allowance for each
// connection would limit nothing.
class LoginRates {
 public:
  // Counts one message, and returns the time from which it may be handled.
  Instant charge(const std::string& login, const policy::RateLimit& limit, std::size_t bytes,
                 Instant now) {
    const std::scoped_lock lock(mutex_);
    Account& account = account_of(login);
    account.limiter.set_limit(limit);
    return account.paid_at = account.limiter.charge(bytes, now);
  }

  // The latest time that charge() has returned for the login.
  Instant paid_at(const std::string& login) {
    const std::scoped_lock lock(mutex_);
    return account_of(login).paid_at;
  }

 private:
  static constexpr std::size_t kMaxLoginsPerGeneration = 50'000;

  struct Account {
    policy::RateLimiter limiter;
    Instant paid_at = Instant::min();
  };

  Account& account_of(const std::string& login) {
    if (const auto found = current_.find(login); found != current_.end()) return found->second;
    auto earlier = previous_.extract(login);
    if (current_.size() >= kMaxLoginsPerGeneration) previous_ = std::exchange(current_, {});
    return current_[login] = earlier ? earlier.mapped() : Account{};
  }

  std::mutex mutex_;
  // Two generations bound the memory, and keep the logins that were active lately.
  std::unordered_map<std::string, Account> current_, previous_;
};

inline WallTime wall_time_now() {
  return std::chrono::floor<std::chrono::microseconds>(std::chrono::system_clock::now());
}

struct VerifiedSignature {
  std::string realm;
  std::string authid;
  std::string digest;  // as raw bytes
};

// Gets whether no node has accepted the signature before, or why that cannot be told.
using OnClusterVerdict = std::function<void(Expected<bool>)>;

struct SharedState {
  // `router_limits` must outlive this.
  explicit SharedState(const policy::Limits& router_limits,
                       std::function<WallTime()> clock = wall_time_now)
      : limits(router_limits), wall_time(std::move(clock)) {}

  const policy::Limits& limits;
  const std::function<WallTime()> wall_time;
  ReplayGuard replays{wall_time(), {}};
  // Empty without a cluster. It calls back on any thread.
  std::function<void(const VerifiedSignature&, const OnClusterVerdict&)> admit_in_cluster;
  LoginRates rates;
};

}  // namespace spillway::bridge
