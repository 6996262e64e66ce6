// A realm's statically configured users, indexed by their credentials. Immutable.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <spillway/value.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "auth/settings.hpp"
#include "policy/peer_info.hpp"

namespace spillway::auth {

// The identity that a client claims in HELLO.
struct ClaimedIdentity {
  Method method = Method::anonymous;
  std::string authid;
  std::string public_key;  // in lower-case hex, or empty
};

// The user that a claim matches, with the credentials to verify it against.
struct UserRecord {
  std::string authid;
  std::string role;
  std::string secret;  // the ticket, or the key for WAMP-CRA
  std::optional<crypto::Salting> salting;
  std::vector<std::string> public_keys;
  Value extra;
  Value claims;
};

class UserDatabase {
 public:
  explicit UserDatabase(Settings settings);
  UserDatabase(const UserDatabase&) = delete;
  UserDatabase& operator=(const UserDatabase&) = delete;

  const Settings& settings() const { return settings_; }
  bool has_users_for(Method method) const { return methods_.contains(method); }
  // Returns null if the method has no dynamic authenticator.
  const Authenticator* authenticator(Method method) const;

  std::optional<UserRecord> find(const ClaimedIdentity& claim, const policy::PeerInfo& peer) const;

  // Returns fake WAMP-CRA salting for an unknown authid, so that a client cannot tell which users
  // exist. It is stable for one authid, and resembles a real user's salting, or else `example`.
  std::optional<crypto::Salting> decoy_salting(std::string_view authid,
                                               const std::optional<crypto::Salting>& example) const;

 private:
  using Entry = decltype(Settings::users)::value_type;

  const Entry* find_entry(const ClaimedIdentity& claim, const policy::PeerInfo& peer) const;

  Settings settings_;
  std::set<Method> methods_;
  std::map<std::string, const Entry*> by_lookup_key_;
  std::vector<const User*> cra_users_;
  std::multiset<std::string> salts_;
};

// The keys that identify a user without an authid: public keys, certificate, uid and gid. No two
// users may share one.
std::vector<std::string> lookup_keys_of(const User& user);

}  // namespace spillway::auth
