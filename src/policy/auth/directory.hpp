// A realm's configured users, found by what a client presents. It never changes.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <spillway/value.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "policy/auth/settings.hpp"
#include "policy/peer_info.hpp"

namespace spillway::policy::auth {

// What a client says of itself in HELLO.
struct Claim {
  Method method = Method::anonymous;
  std::string authid;
  std::string public_key;  // in lower-case hex, or empty
};

// Who the client is if it can prove it, and what it must prove.
struct Candidate {
  std::string authid;
  std::string role;
  std::string secret;  // the ticket, or the key for WAMP-CRA
  std::optional<Salting> salting;
  std::vector<std::string> public_keys;
  Value extra;
};

class Directory {
 public:
  explicit Directory(Settings settings);
  Directory(const Directory&) = delete;
  Directory& operator=(const Directory&) = delete;

  const Settings& settings() const { return settings_; }
  bool has_users_for(Method method) const { return methods_.contains(method); }
  // Null where the method has none.
  const Authenticator* authenticator(Method method) const;

  std::optional<Candidate> find(const Claim& claim, const PeerInfo& peer) const;

  // What to tell a WAMP-CRA client that names nobody, so that it looks like somebody. It is the
  // same each time, and resembles a user's, or else `example`.
  std::optional<Salting> decoy_salting(std::string_view authid,
                                       const std::optional<Salting>& example) const;

 private:
  using Entry = decltype(Settings::users)::value_type;

  const Entry* locate(const Claim& claim, const PeerInfo& peer) const;

  Settings settings_;
  std::set<Method> methods_;
  std::map<std::string, const Entry*> by_mark_;
  std::vector<const User*> cra_users_;
  std::multiset<std::string> salts_;
};

// What identifies the user without an authid. No two users may share one.
std::vector<std::string> marks_of(const User& user);

}  // namespace spillway::policy::auth
