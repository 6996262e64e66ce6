// Decides who joins a realm and in which role, and who may stay after a reload. It belongs to the
// realm's thread.
#pragma once

#include <memory>
#include <optional>
#include <unordered_map>

#include "policy/auth/directory.hpp"
#include "policy/auth/failure_limiter.hpp"
#include "policy/auth/proof.hpp"
#include "realm/auth/advisors.hpp"
#include "realm/auth/authorizer.hpp"

namespace spillway::realm::auth {

class Guard : private Doorkeeper {
 public:
  Guard(Realm& realm, Host& host, policy::auth::Settings settings);

  // Ends the sessions that are no longer allowed, and gives the others their new rights and policy.
  void reconfigure(policy::auth::Settings settings);

 private:
  // From HELLO until WELCOME or ABORT.
  struct Login {
    Login(Session& client, Timers& timers, std::function<void()> on_timeout)
        : session(client), deadline(timers, std::move(on_timeout)) {}

    Session& session;
    Timer deadline;
    Value hello;
    policy::auth::Claim claim;
    std::optional<policy::auth::Candidate> candidate;
    std::optional<policy::auth::Authenticator> authenticator;  // where no user fits the claim
    std::optional<policy::auth::Proof> proof;                  // while AUTHENTICATE is awaited
    RequestId question{};
    std::string fault = "no such user";  // for the log: why there is no candidate
    bool blameless = false;              // the fault is the authenticator's
  };

  void receive(Session& session, const wamp::Message& message) override;
  void forget(Session& session) override;
  void vouch_for(Session& session) override { authorizer_.assign_remote(session); }

  void configure(policy::auth::Settings settings);
  void greet(Session& session, const Value& hello);
  void admit_without_login(Session& session, const Value& hello);
  std::optional<policy::auth::Claim> choose_method(const Session& session,
                                                   const Value& hello) const;
  void consult(Login& login, std::optional<std::string_view> ticket);
  void on_answer(SessionId id, const Answer& answer);
  void challenge(Login& login);
  void verify(Login& login, std::string_view signature);
  // `proven` is the secret or key that the client has shown, empty where the method has none.
  void conclude(Login& login, const std::optional<std::string>& proven);
  bool turn_away_if_blocked(Login& login);
  void deny(Login& login, std::string_view cause);

  // Whether the present settings allow the session. If so, its identity is brought up to date.
  bool confirm(Session& session) const;

  Realm& realm_;
  Advisors advisors_;
  Authorizer authorizer_{realm_, advisors_};
  std::optional<policy::auth::Directory> directory_;
  policy::auth::FailureLimiter failures_;
  std::optional<policy::auth::Salting> example_salting_;  // the first that an authenticator gave
  std::unordered_map<SessionId, Login> logins_;
};

}  // namespace spillway::realm::auth
