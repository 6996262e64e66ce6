#include "policy/auth/failure_limiter.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <utility>

#include "policy/auth/crypto.hpp"

namespace spillway::policy::auth {
namespace {

constexpr std::size_t kGeneration = 20'000;

std::string key_of(const std::string& origin, std::string_view authid) {
  return origin + ' ' + sha256(authid);
}

}  // namespace

std::string origin_of(const PeerInfo& peer) {
  if (peer.credentials && peer.credentials->uid) {
    return "uid:" + std::to_string(*peer.credentials->uid);
  }
  std::string host = peer.address.substr(0, peer.address.rfind(':'));
  if (!host.starts_with('[')) return host;
  host = host.substr(1, host.find_first_of("%]") - 1);
  in6_addr address{};
  if (::inet_pton(AF_INET6, host.c_str(), &address) != 1 || IN6_IS_ADDR_V4MAPPED(&address)) {
    return host;
  }
  return to_hex({reinterpret_cast<const char*>(&address), sizeof address / 2});
}

void FailureLimiter::set_rate(std::uint32_t max_failures, Duration window) {
  window_ = window;
  name_cost_ = window / max_failures;
  origin_cost_ = name_cost_ / kNamesPerOrigin;
}

bool FailureLimiter::blocks(const std::string& origin, std::string_view authid, Instant now) const {
  return paid_off(origin) > now + window_ - origin_cost_ ||
         paid_off(key_of(origin, authid)) > now + window_ - name_cost_;
}

void FailureLimiter::count(const std::string& origin, std::string_view authid, Instant now) {
  charge(origin, origin_cost_, now);
  charge(key_of(origin, authid), name_cost_, now);
}

Instant FailureLimiter::paid_off(const std::string& key) const {
  for (const Debts* debts : {&young_, &old_}) {
    if (const auto found = debts->find(key); found != debts->end()) return found->second;
  }
  return Instant::min();
}

void FailureLimiter::charge(std::string key, Duration cost, Instant now) {
  const Instant until = std::max(paid_off(key), now) + cost;
  if (young_.size() >= kGeneration) old_ = std::exchange(young_, {});
  young_[std::move(key)] = until;
}

}  // namespace spillway::policy::auth
