// The gate that holds each session to its role. It belongs to the realm's thread.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "realm/auth/advisors.hpp"
#include "realm/auth/warrant.hpp"

namespace spillway::realm::auth {

class Authorizer : private Gate, private Observer {
 public:
  Authorizer(Realm& realm, Advisors& advisors) : realm_(realm), advisors_(advisors) {}

  // Sessions keep their rights until each is given new ones.
  void configure(const policy::auth::Settings& settings);

  // Gives the session the rights and the slow-client policy of its authrole. One that is not
  // configured has every right: the caller has seen to it that it may.
  void assign(Session& session);
  // The same for a remote session, which is taken to have whatever an authorizer could give it.
  void assign_remote(Session& session) const;
  // Leaves it no right at all.
  void strip(Session& session);
  // Takes away whatever it had by its `former` rights alone.
  void revoke_lost(Session& session, const Rights* former);

 private:
  Decision check(Session& session, const Attempt& attempt) override;
  void on_leave(Session& session) override;
  void on_unsubscribe(Session& session, const Subscription& subscription) override;
  void on_unregister(Session& session, const Registration& registration) override;

  bool concerns_own_session(const Attempt& attempt) const;
  Decision consult(Session& session, const Attempt& attempt);
  void ask(Session& session, const Attempt& attempt, Rulings::Key key);
  void on_answer(SessionId id, const Rulings::Key& key, bool for_procedure, const Answer& answer);
  Decision rule(Session& session, const Rulings::Key& key, bool for_procedure,
                const Answer& answer);
  // Keeps a yes as a grant, if events or calls will rest on it.
  Decision decide(Session& session, const Rulings::Key& key, bool for_procedure,
                  const Access& access);

  Realm& realm_;
  Advisors& advisors_;
  std::map<std::string, std::shared_ptr<const Role>, std::less<>> roles_;
  std::chrono::milliseconds timeout_{};
  bool installed_ = false;
};

}  // namespace spillway::realm::auth
