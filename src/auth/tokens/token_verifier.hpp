// Checks a realm's tokens. Their signatures are checked on another thread, a batch at a time, so
// that neither the checks nor the logins that follow take long from any one turn of the realm. A
// token whose key is unknown waits for a fetch. Owned by the realm's thread.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "auth/settings.hpp"
#include "auth/tokens/jwks_cache.hpp"
#include "auth/tokens/token.hpp"
#include "auth/tokens/token_claims.hpp"
#include "wamp/messages/ids.hpp"

namespace spillway::auth {

struct VerifiedToken : TokenUser {
  Value claims;
  std::string key_digest;
  std::chrono::milliseconds lifetime;
};

using TokenResult = Expected<VerifiedToken, TokenRefusal>;

class TokenVerifier {
 public:
  using Callback = std::function<void(std::string_view token, TokenResult)>;

  // The memory of all tokens that wait.
  static constexpr std::size_t kMaxWaitingBytes = std::size_t{32} << 20;

  TokenVerifier(std::string realm, Timers& timers, TokenServices& services);

  // Starts to fetch keys. The settings must stay valid until the next call, and decide on the
  // tokens that are already waiting too.
  void configure(const Settings& settings);
  // Until the next configure().
  void stop_fetching();

  // Calls back once, in a later turn, unless the check is canceled. Returns false instead if the
  // session has a check already, or if too many tokens are waiting.
  bool verify(SessionId session, std::string token, Callback on_result);
  void cancel(SessionId session);

  // By the issuer's name.
  const std::map<std::string, JwksCache>& key_caches() const { return caches_; }

 private:
  using Issuers = std::shared_ptr<const std::vector<Issuer>>;

  struct Check {
    std::uint64_t number;  // in the order of arrival
    std::shared_ptr<const std::string> token;
    Callback on_result;
    const JwksCache* awaits = nullptr;
    bool has_waited = false;
    bool has_seen_new_keys = false;  // from a fetch that began after the token came
  };
  // What the other thread has of a check.
  struct Job {
    SessionId session;
    std::uint64_t number;
    std::shared_ptr<const std::string> token;
    Expected<SignedToken, TokenRefusal> result = TokenRefusal{};
  };

  void on_keys_fetched(const JwksCache* cache);
  void start_batch();
  void finish_batch(std::vector<Job>& jobs, const Issuers& used);
  // Returns true if the check now waits for keys. May turn the refusal into a passing one.
  bool await_keys(Check& check, TokenRefusal& refusal);
  TokenResult check_token_claims(SignedToken token) const;

  const std::string realm_;
  Timers& timers_;
  TokenServices& services_;
  const Settings* settings_ = nullptr;
  std::map<std::string, JwksCache> caches_;
  Issuers issuers_;  // with the fetched keys; replaced, and never changed
  std::unordered_map<SessionId, Check> checks_;
  std::map<std::uint64_t, SessionId> ready_;  // for the next batches
  std::uint64_t last_number_ = 0;
  std::size_t waiting_bytes_ = 0;
  bool has_batch_ = false;
};

}  // namespace spillway::auth
