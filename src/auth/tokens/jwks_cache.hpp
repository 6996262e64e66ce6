// The keys at one issuer's URL. It fetches them at intervals and on request, and keeps the last
// good ones while the provider is down. Owned by the realm's thread.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "auth/tokens/key_sets.hpp"
#include "auth/tokens/token_services.hpp"
#include "base/timers.hpp"

namespace spillway::auth {

class JwksCache {
 public:
  // Requests may cause this many fetches at once, and then one in each interval.
  static constexpr int kRequestBurst = 2;
  static constexpr std::chrono::seconds kRequestInterval{5};

  // `on_fetched` follows each fetch, whether or not it has failed.
  JwksCache(std::string realm, Timers& timers, TokenServices& services,
            std::function<void()> on_fetched);

  // Fetches the keys, if it has other settings than before. Only another URL drops the old keys.
  void configure(const Issuer& issuer, std::chrono::milliseconds timeout);
  // Returns true if a fetch is now under way, and false if the rate does not allow one.
  bool request_fetch();

  bool is_fetching() const { return in_progress_ != nullptr; }
  const KeySet& keys() const { return keys_; }
  // Why the latest fetch failed, or empty.
  const std::string& error() const { return error_; }
  std::uint64_t fetches() const { return fetches_; }
  std::uint64_t failed_fetches() const { return failed_fetches_; }

 private:
  void fetch();
  void parse(std::string body);
  void finish(Expected<Jwks> fetched);

  const std::string realm_;
  Timers& timers_;
  TokenServices& services_;
  const std::function<void()> on_fetched_;
  Issuer issuer_;
  std::chrono::milliseconds timeout_{};
  KeySet keys_;
  std::string error_;
  std::vector<std::string> refused_;  // as last logged
  // Identifies the fetch that is under way, so that the answer to an abandoned one is ignored.
  std::shared_ptr<void> in_progress_;
  Instant requests_paid_until_ = Instant::min();
  Duration retry_delay_{};
  std::uint64_t fetches_ = 0;
  std::uint64_t failed_fetches_ = 0;
  Timer next_fetch_{timers_, [this] { fetch(); }};
};

}  // namespace spillway::auth
