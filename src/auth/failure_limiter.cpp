#include "auth/failure_limiter.hpp"

#include <algorithm>
#include <utility>

#include "base/crypto.hpp"

namespace spillway::auth {
namespace {

constexpr std::size_t kMaxKeysPerGeneration = 20'000;

std::string key_of(const std::string& origin, std::string_view authid) {
  return origin + ' ' + crypto::sha256(authid);
}

}  // namespace

std::string client_origin(const policy::PeerInfo& peer) {
  if (peer.credentials && peer.credentials->uid) {
    return "uid:" + std::to_string(*peer.credentials->uid);
  }
  return policy::origin_of(peer.address);
}

void FailureLimiter::set_rate(std::uint32_t max_failures, Duration window) {
  window_ = window;
  name_cost_ = window / max_failures;
  origin_cost_ = name_cost_ / kNamesPerOrigin;
}

bool FailureLimiter::is_blocked(const std::string& origin, std::string_view authid,
                                Instant now) const {
  return penalty_end(origin) > now + window_ - origin_cost_ ||
         penalty_end(key_of(origin, authid)) > now + window_ - name_cost_;
}

void FailureLimiter::count(const std::string& origin, std::string_view authid, Instant now,
                           bool counts_for_origin) {
  if (counts_for_origin) add_penalty(origin, origin_cost_, now);
  add_penalty(key_of(origin, authid), name_cost_, now);
}

Instant FailureLimiter::penalty_end(const std::string& key) const {
  for (const PenaltyMap* penalties : {&current_, &previous_}) {
    if (const auto found = penalties->find(key); found != penalties->end()) return found->second;
  }
  return Instant::min();
}

void FailureLimiter::add_penalty(std::string key, Duration cost, Instant now) {
  const Instant until = std::max(penalty_end(key), now) + cost;
  if (current_.size() >= kMaxKeysPerGeneration) previous_ = std::exchange(current_, {});
  current_[std::move(key)] = until;
}

}  // namespace spillway::auth
