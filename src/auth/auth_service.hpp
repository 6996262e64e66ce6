// A realm's login handler: authenticates clients, assigns their roles, and revalidates sessions
// after a reload. Owned by the realm's thread.
#pragma once

#include <optional>
#include <unordered_map>

#include "auth/auth_callout_client.hpp"
#include "auth/authid_limit.hpp"
#include "auth/authorizer.hpp"
#include "auth/failure_limiter.hpp"
#include "auth/login_challenge.hpp"
#include "auth/tokens/token_expiry.hpp"
#include "auth/tokens/token_verifier.hpp"
#include "auth/user_database.hpp"
#include "base/throttled_log.hpp"
#include "policy/login_budget.hpp"

namespace spillway::auth {

class AuthService : private realm::LoginHandler, private realm::Observer {
 public:
  AuthService(realm::Realm& realm, HostCallouts& host, Settings settings);

  // Makes unfinished logins count against the router's budget. Call it before the first login.
  void set_budget(policy::LoginBudget::Account account) { memory_.emplace(std::move(account)); }

  // Call it before the first login. The services must last for as long as the realm is used.
  void enable_tokens(TokenServices& services);
  // Keys are fetched from start_tokens() or reconfigure() on, until stop_tokens().
  void start_tokens();
  void stop_tokens();
  const TokenVerifier& tokens() const { return tokens_.value(); }

  // Ends the sessions that are no longer allowed, and gives the others their new rights and policy.
  void reconfigure(Settings settings);

 private:
  // A login in progress, from HELLO until WELCOME or ABORT.
  struct Login {
    Login(realm::Session& client, Timers& timers, std::function<void()> on_timeout)
        : session(client), deadline(timers, std::move(on_timeout)) {}

    realm::Session& session;
    Timer deadline;
    Value hello;
    std::optional<policy::LoginBudget::Claim> memory;
    std::size_t bytes = 0;  // that it has claimed
    ClaimedIdentity claim;
    std::optional<UserRecord> user;
    // If no configured user matches.
    std::optional<Authenticator> authenticator;
    std::optional<LoginChallenge> challenge;     // while AUTHENTICATE is awaited
    RequestId callout_id{};                      // the callout in progress, or zero
    std::string failure_cause = "no such user";  // for the log: why `user` is empty
    bool unavailable = false;                    // the authenticator could not be reached in time
    std::optional<RaisedError> forwarded;        // sent to the client in place of a plain denial
    std::string failure_name;                    // what a failure is counted under
    bool counts_for_origin = true;
    bool has_token = false;  // its ticket is being checked as a token
  };

  void receive(realm::Session& session, const wamp::Message& message) override;
  std::optional<realm::WampError> check_join(const realm::Session& session) const override {
    return authid_limit_.check(session);
  }
  void end_login(realm::Session& session) override;
  void assign_remote_rights(realm::Session& session) override {
    authorizer_.assign_remote(session);
  }

  void on_leave(realm::Session& session) override;

  void configure(Settings settings);
  void on_hello(realm::Session& session, const Value& hello);
  void admit_without_login(realm::Session& session, const Value& hello);
  std::optional<ClaimedIdentity> choose_method(const realm::Session& session,
                                               const Value& hello) const;
  void call_authenticator(Login& login, std::optional<std::string_view> ticket);
  void on_result(SessionId id, const CalloutResult& result);
  void send_challenge(Login& login);
  void verify(Login& login, std::string_view signature);
  // `credential` is the secret or key that the client proved: an empty string if the method has
  // none, and nullopt if the proof failed.
  void finish_login(Login& login, const std::optional<std::string>& credential);
  // The last step, once the session has its identity and its claims.
  void admit(Login& login, std::optional<Duration> lifetime = {});
  bool reject_if_rate_limited(Login& login);
  // Adds to the memory that the login has claimed.
  void charge(Login& login, std::size_t bytes);
  void on_login_evicted(SessionId id);
  void on_deadline(SessionId id);
  void deny(Login& login, std::string_view cause);
  void ask_to_retry(Login& login);

  // Whether the current settings allow the session. If so, updates its identity.
  bool revalidate(realm::Session& session) const;
  // Whether a permission that denies has no value for the session. If so, logs which.
  bool lacks_value(const realm::Session& session) const;
  bool could_log_in(const realm::Session& parked) const;

  // In token_login.cpp.
  bool takes_tokens(Method method) const;
  void check_token(Login& login, std::string_view token);
  void on_token(SessionId id, std::string_view token, TokenResult result);
  void refresh(const realm::ProcedureCall& call);
  void on_new_token(SessionId id, const realm::Reply& reply, std::string_view token,
                    TokenResult result);
  std::optional<TokenRefusal> check_replacement(const realm::Session& session,
                                                const VerifiedToken& token) const;
  void replace_token(realm::Session& session, VerifiedToken token);
  // By the present settings. Nullopt if they refuse its claims.
  std::optional<std::string> role_of_token(const realm::Session& session) const;
  bool has_lost_its_key(const realm::Session& session) const;

  realm::Realm& realm_;
  AuthCalloutClient callouts_;
  Authorizer authorizer_{realm_, callouts_};
  std::optional<UserDatabase> users_;
  std::optional<TokenVerifier> tokens_;
  TokenExpiry expiry_{realm_};
  FailureLimiter failures_;
  AuthidLimit authid_limit_{realm_};
  std::optional<policy::LoginBudget::Account> memory_;
  ThrottledLog unchecked_log_{realm_.timers(), 10};  // no limiter holds such logins back
  std::optional<crypto::Salting> example_salting_;   // the first that an authenticator gave
  std::unordered_map<SessionId, Login> logins_;
};

}  // namespace spillway::auth
