// A realm's authentication and authorization settings: users, roles and permissions.
#pragma once

#include <array>
#include <bitset>
#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <spillway/slow_client.hpp>
#include <spillway/value.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "auth/tokens/issuer.hpp"
#include "base/crypto.hpp"
#include "base/text.hpp"
#include "policy/limits.hpp"
#include "wamp/match/uri.hpp"

namespace spillway::auth {

// The built-in role that has every permission.
inline constexpr std::string_view kTrustedRole = "trusted";

// The authprovider of a session that has logged in with a token.
inline constexpr std::string_view kTokenProvider = "jwt";

enum class Method : std::uint8_t { anonymous, ticket, wampcra, cryptosign, tls, unix_peer };

inline constexpr std::array<std::string_view, 6> kMethodNames{"anonymous",  "ticket", "wampcra",
                                                              "cryptosign", "tls",    "unix"};
inline constexpr std::array<std::string_view, 4> kActionNames{"publish", "subscribe", "register",
                                                              "call"};

using Actions = std::bitset<kActionNames.size()>;

constexpr std::string_view name_of(Method method) {
  return kMethodNames[static_cast<std::size_t>(method)];
}

constexpr bool has_challenge(Method method) {
  return method == Method::ticket || method == Method::wampcra || method == Method::cryptosign;
}

inline std::optional<Method> method_named(std::string_view name) {
  return enum_named<Method>(kMethodNames, name);
}

// A user may log in by every method for which it has credentials.
struct User {
  std::string role;
  std::string ticket;
  std::string cra_key;  // already derived, if it is salted
  std::optional<crypto::Salting> salting;
  std::vector<std::string> public_keys;  // in lower-case hex
  std::string certificate_sha256;        // in lower-case hex
  std::string certificate_common_name;
  std::optional<std::uint32_t> uid;
  std::optional<std::uint32_t> gid;
  Value extra;   // a dictionary, or null
  Value claims;  // likewise
};

// A dynamic authenticator or authorizer: a WAMP procedure, or the embedding program's callback.
struct AuthCallout {
  std::string procedure;  // empty for the host's callback

  bool is_host() const { return procedure.empty(); }
  bool operator==(const AuthCallout&) const = default;
};

struct Authenticator {
  AuthCallout callout;
  std::string default_role;
  bool forward_errors = false;
};

struct Permission {
  std::string uri;  // may have placeholders: see uri_template.hpp
  wamp::Match match = wamp::Match::exact;
  Actions allowed;
  bool disclose = false;
};

struct Role {
  std::vector<Permission> permissions;
  std::optional<AuthCallout> authorizer;  // asked when no permission matches
  bool authorizer_decides_patterns = false;
  bool read_authextra = false;
  std::optional<SlowClientPolicy> slow_client;
  bool client_may_choose = true;  // applies only if `slow_client` is set
  std::optional<std::vector<std::string>> queues;
};

struct Settings {
  std::map<std::string, Role, std::less<>> roles;
  std::map<std::string, User, std::less<>> users;  // by authid
  std::map<Method, Authenticator> authenticators;  // for clients that are not in `users`
  std::string anonymous_role;                      // empty where clients must log in
  std::chrono::milliseconds callout_timeout{5000};
  std::uint32_t max_failures = 10;
  std::chrono::milliseconds failure_window{60'000};
  std::vector<Issuer> issuers;  // of tokens; empty unless there are roles

  // Whether any client may join, with every permission.
  bool is_unrestricted() const { return roles.empty() && users.empty() && authenticators.empty(); }

  // The WAMP procedures that serve as authenticators or authorizers.
  std::vector<std::string> callout_procedures() const {
    std::vector<std::string> procedures;
    procedures.reserve(authenticators.size() + roles.size());
    for (const auto& [method, entry] : authenticators)
      procedures.push_back(entry.callout.procedure);
    for (const auto& [name, role] : roles) {
      if (role.authorizer) procedures.push_back(role.authorizer->procedure);
    }
    std::erase(procedures, "");  // the host's callback
    return procedures;
  }
};

}  // namespace spillway::auth
