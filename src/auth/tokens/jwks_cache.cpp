#include "auth/tokens/jwks_cache.hpp"

#include <algorithm>
#include <utility>

#include "base/log.hpp"

namespace spillway::auth {
namespace {

constexpr Duration kFirstJwksRetry = std::chrono::seconds(1);
constexpr Duration kLongestJwksRetry = std::chrono::seconds(30);

}  // namespace

JwksCache::JwksCache(std::string realm, Timers& timers, TokenServices& services,
                     std::function<void()> on_fetched)
    : realm_(std::move(realm)),
      timers_(timers),
      services_(services),
      on_fetched_(std::move(on_fetched)) {}

void JwksCache::configure(const Issuer& issuer, std::chrono::milliseconds timeout) {
  const bool has_changed = issuer.jwks != issuer_.jwks || issuer.algorithms != issuer_.algorithms;
  if (issuer.jwks.url != issuer_.jwks.url) keys_.clear();
  issuer_ = issuer;
  timeout_ = timeout;
  if (has_changed) fetch();
}

bool JwksCache::request_fetch() {
  if (in_progress_) return true;
  const Instant now = timers_.now();
  if (requests_paid_until_ > now + (kRequestBurst - 1) * kRequestInterval) return false;
  requests_paid_until_ = std::max(requests_paid_until_, now) + kRequestInterval;
  fetch();
  return true;
}

void JwksCache::fetch() {
  next_fetch_.cancel();
  in_progress_ = std::make_shared<bool>();
  services_.fetch(issuer_.jwks, timeout_,
                  [this, wanted = std::weak_ptr(in_progress_)](Expected<std::string> body) {
                    if (wanted.expired()) return;
                    body ? parse(std::move(*body)) : finish(body.error());
                  });
}

void JwksCache::parse(std::string body) {
  const auto parsed = std::make_shared<Expected<Jwks>>(Failure{});
  services_.run_in_background(
      [parsed, body = std::move(body), algorithms = issuer_.algorithms] {
        *parsed = read_jwks(body, algorithms);
      },
      [this, parsed, wanted = std::weak_ptr(in_progress_)] {
        if (!wanted.expired()) finish(std::move(*parsed));
      });
}

void JwksCache::finish(Expected<Jwks> fetched) {
  in_progress_ = nullptr;
  ++fetches_;
  if (!fetched) {
    ++failed_fetches_;
    if (std::exchange(error_, fetched.error().message) != fetched.error().message) {
      spdlog::warn(
          "realm {}: cannot fetch the keys of the issuer {}, and keeps the {} that it has: {}",
          realm_, quote(issuer_.name), keys_.size(), error_);
    }
    retry_delay_ = std::clamp(2 * retry_delay_, kFirstJwksRetry, kLongestJwksRetry);
    next_fetch_.start(std::min<Duration>(retry_delay_, issuer_.jwks.refresh));
    return on_fetched_();
  }

  if (std::exchange(refused_, fetched->refused) != fetched->refused) {
    for (const std::string& cause : refused_) {
      spdlog::warn("realm {}: of the issuer {}, ignores {}", realm_, quote(issuer_.name), cause);
    }
  }
  if (!error_.empty() || !std::ranges::equal(keys_, fetched->keys, {}, &VerificationKey::digest,
                                             &VerificationKey::digest)) {
    spdlog::info("realm {}: fetched {} keys of the issuer {}", realm_, fetched->keys.size(),
                 quote(issuer_.name));
  }
  keys_ = std::move(fetched->keys);
  error_.clear();
  retry_delay_ = {};
  next_fetch_.start(issuer_.jwks.refresh);
  on_fetched_();
}

}  // namespace spillway::auth
