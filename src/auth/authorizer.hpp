// The request filter that enforces each session's role: its static permissions first, then the
// role's dynamic authorizer. Owned by the realm's thread.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "auth/auth_callout_client.hpp"
#include "auth/session_rights.hpp"

namespace spillway::auth {

class Authorizer : private realm::RequestFilter, private realm::Observer {
 public:
  Authorizer(realm::Realm& realm, AuthCalloutClient& callouts)
      : realm_(realm), callouts_(callouts) {}

  // Existing sessions keep their rights until assign() is called for each.
  void configure(const Settings& settings);

  // Why this login cannot have its role: a permission that denies lacks a value.
  std::optional<std::string> check_placeholders(const realm::Identity& who,
                                                const Value& claims) const;
  // Whether the claims that its role uses have changed since assign().
  bool has_other_claims(const realm::Session& session) const;
  // Gives the session the rights and the slow-client policy of its authrole. A role that is not
  // configured gets every right, so the caller must have checked that this is allowed.
  void assign(realm::Session& session);
  // Assigns a remote or a parked session's rights. If its role has a dynamic authorizer, or uses a
  // claim that its node has not shared, it gets every right here, because its own node does the
  // checking.
  void assign_remote(realm::Session& session) const;
  void revoke_all_rights(realm::Session& session);
  // Ends the subscriptions, registrations and anything else that only the `previous` rights
  // allowed.
  void revoke_lost(realm::Session& session, const realm::AccessRights* previous);

 private:
  realm::Decision check(realm::Session& session, const realm::AccessRequest& request) override;
  void on_leave(realm::Session& session) override;
  void on_unsubscribe(realm::Session& session, const realm::Subscription& subscription) override;
  void on_unregister(realm::Session& session, const realm::Registration& registration) override;

  bool concerns_own_session(const realm::AccessRequest& request) const;
  realm::Decision check_dynamic(realm::Session& session, const realm::AccessRequest& request);
  void start_callout(realm::Session& session, const realm::AccessRequest& request,
                     AuthorizerCache::Key key);
  void on_result(SessionId id, const AuthorizerCache::Key& key, bool for_procedure,
                 const CalloutResult& result);
  realm::Decision apply_result(realm::Session& session, const AuthorizerCache::Key& key,
                               bool for_procedure, const CalloutResult& result);
  // Records an approval as a Grant if later events or calls will be checked against it.
  realm::Decision decide(realm::Session& session, const AuthorizerCache::Key& key,
                         bool for_procedure, const Access& access);

  realm::Realm& realm_;
  AuthCalloutClient& callouts_;
  std::map<std::string, std::shared_ptr<const CompiledRole>, std::less<>> roles_;
  std::chrono::milliseconds timeout_{};
  bool installed_ = false;
};

}  // namespace spillway::auth
