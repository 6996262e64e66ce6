#include "auth/tokens/token_verifier.hpp"

#include <algorithm>

#include "base/log.hpp"

namespace spillway::auth {
namespace {

constexpr std::size_t kTokensPerBatch = 128;

std::size_t waiting_cost_of(const std::string& token) {
  constexpr std::size_t kBookkeeping = 256;
  return kBookkeeping + token.size();
}

}  // namespace

TokenVerifier::TokenVerifier(std::string realm, Timers& timers, TokenServices& services)
    : realm_(std::move(realm)), timers_(timers), services_(services) {}

void TokenVerifier::configure(const Settings& settings) {
  settings_ = &settings;
  std::erase_if(caches_, [&](const auto& entry) {
    const auto issuer = std::ranges::find(settings.issuers, entry.first, &Issuer::name);
    return issuer == settings.issuers.end() || issuer->jwks.url.empty();
  });
  for (const Issuer& issuer : settings.issuers) {
    if (issuer.jwks.url.empty()) continue;
    const auto on_fetched = [this, name = issuer.name] { on_keys_fetched(&caches_.at(name)); };
    caches_.try_emplace(issuer.name, realm_, timers_, services_, on_fetched)
        .first->second.configure(issuer, settings.callout_timeout);
  }
  for (auto& [session, check] : checks_) check.has_waited = check.has_seen_new_keys = false;
  on_keys_fetched(nullptr);
}

void TokenVerifier::stop_fetching() {
  caches_.clear();
  on_keys_fetched(nullptr);
}

// Null stands for every cache.
void TokenVerifier::on_keys_fetched(const JwksCache* cache) {
  if (settings_ == nullptr) return;
  auto issuers = std::make_shared<std::vector<Issuer>>(settings_->issuers);
  for (Issuer& issuer : *issuers) {
    if (const auto found = caches_.find(issuer.name); found != caches_.end()) {
      issuer.keys = found->second.keys();
    }
  }
  issuers_ = std::move(issuers);
  for (auto& [session, check] : checks_) {
    if (check.awaits == nullptr || (cache != nullptr && check.awaits != cache)) continue;
    check.awaits = nullptr;
    ready_.emplace(check.number, session);
  }
  start_batch();
}

bool TokenVerifier::verify(SessionId session, std::string token, Callback on_result) {
  const std::size_t cost = waiting_cost_of(token);
  if (waiting_bytes_ + cost > kMaxWaitingBytes || checks_.contains(session)) return false;
  waiting_bytes_ += cost;
  checks_.emplace(session, Check{++last_number_, std::make_shared<std::string>(std::move(token)),
                                 std::move(on_result)});
  ready_.emplace(last_number_, session);
  start_batch();
  return true;
}

void TokenVerifier::cancel(SessionId session) {
  const auto node = checks_.extract(session);
  if (node.empty()) return;
  ready_.erase(node.mapped().number);
  waiting_bytes_ -= waiting_cost_of(*node.mapped().token);
}

void TokenVerifier::start_batch() {
  if (has_batch_ || ready_.empty() || !issuers_) return;
  has_batch_ = true;
  const auto jobs = std::make_shared<std::vector<Job>>();
  while (!ready_.empty() && jobs->size() < kTokensPerBatch) {
    const auto next = ready_.extract(ready_.begin());
    jobs->push_back({next.mapped(), next.key(), checks_.at(next.mapped()).token});
  }
  services_.run_in_background(
      [jobs, issuers = issuers_] {
        for (Job& job : *jobs) job.result = check_signature(*job.token, *issuers);
      },
      [this, jobs, issuers = issuers_] { finish_batch(*jobs, issuers); });
}

void TokenVerifier::finish_batch(std::vector<Job>& jobs, const Issuers& used) {
  has_batch_ = false;
  start_batch();  // first, so that both threads work
  for (Job& job : jobs) {
    const auto found = checks_.find(job.session);
    if (found == checks_.end() || found->second.number != job.number) continue;
    if (used != issuers_) {
      ready_.emplace(job.number, job.session);
      continue;
    }
    TokenRefusal refusal = job.result ? TokenRefusal{} : job.result.error();
    if (await_keys(found->second, refusal)) continue;
    const Callback on_result = std::move(found->second.on_result);
    cancel(job.session);
    on_result(*job.token,
              job.result ? check_token_claims(std::move(*job.result)) : std::move(refusal));
  }
  start_batch();
}

bool TokenVerifier::await_keys(Check& check, TokenRefusal& refusal) {
  if (refusal.needs_keys_of == nullptr) return false;
  const auto found = caches_.find(std::exchange(refusal.needs_keys_of, nullptr)->name);
  if (found == caches_.end()) return false;
  JwksCache& cache = found->second;
  const bool may_wait = !check.has_waited || (!check.has_seen_new_keys && cache.error().empty());
  const bool is_older_fetch = cache.is_fetching() && !check.has_waited;
  if (may_wait && cache.request_fetch()) {
    check.awaits = &cache;
    check.has_waited = true;
    check.has_seen_new_keys = !is_older_fetch;
    return true;
  }
  // Only a fetch shows that a key does not exist. Else a stranger's made-up keys could use up the
  // rate, and a real user would be denied after a rotation.
  if (!check.has_seen_new_keys || !cache.error().empty()) {
    refusal.kind = TokenRefusal::Kind::unavailable;
    refusal.cause += cache.error().empty() ? ", and it is too soon to fetch the keys again"
                                           : ", and the keys cannot be fetched: " + cache.error();
  }
  return false;
}

TokenResult TokenVerifier::check_token_claims(SignedToken token) const {
  auto user = identify(token.claims, *token.issuer, *settings_);
  if (!user) return TokenRefusal{TokenRefusal::Kind::claims, user.error().message};
  const auto lifetime = lifetime_of(token.claims, *token.issuer, services_.time_of_day());
  if (!lifetime) {
    return TokenRefusal{
        TokenRefusal::Kind::claims,
        fmt::format("{} (authid {})", lifetime.error().message, quote(user->authid))};
  }
  return VerifiedToken{std::move(*user), std::move(token.claims), std::move(token.key_digest),
                       *lifetime};
}

}  // namespace spillway::auth
