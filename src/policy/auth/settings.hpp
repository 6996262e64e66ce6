// What the configuration says about who may join a realm, and what each may do there.
#pragma once

#include <array>
#include <bitset>
#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <spillway/slow_client.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "wamp/uri.hpp"

namespace spillway::policy::auth {

// The built-in role that has every right.
inline constexpr std::string_view kTrusted = "trusted";
inline constexpr std::size_t kLongestAuthid = 256;

enum class Method : std::uint8_t { anonymous, ticket, wampcra, cryptosign, tls, unix_peer };

inline constexpr std::array<std::string_view, 6> kMethodNames{"anonymous",  "ticket", "wampcra",
                                                              "cryptosign", "tls",    "unix"};
inline constexpr std::array<std::string_view, 4> kActionNames{"publish", "subscribe", "register",
                                                              "call"};

constexpr std::string_view name_of(Method method) {
  return kMethodNames[static_cast<std::size_t>(method)];
}

constexpr std::optional<Method> method_named(std::string_view name) {
  for (std::size_t index = 0; index < kMethodNames.size(); ++index) {
    if (kMethodNames[index] == name) return static_cast<Method>(index);
  }
  return std::nullopt;
}

// How a WAMP-CRA client is to derive its key from its password.
struct Salting {
  static constexpr std::uint32_t kMostIterations = 10'000'000;
  static constexpr std::uint32_t kLongestKey = 256;

  std::string salt;
  std::uint32_t iterations = 1000;
  std::uint32_t keylen = 32;
};

// It may log in by each method for which it has something.
struct User {
  std::string role;
  std::string ticket;
  std::string cra_key;  // already derived, if it is salted
  std::optional<Salting> salting;
  std::vector<std::string> public_keys;  // in lower-case hex
  std::string certificate_sha256;        // the same
  std::string certificate_common_name;
  std::optional<std::uint32_t> uid;
  std::optional<std::uint32_t> gid;
};

// Who is asked at run time.
struct Advisor {
  std::string procedure;  // empty for the host's callback

  bool is_host() const { return procedure.empty(); }
  bool operator==(const Advisor&) const = default;
};

struct Authenticator {
  Advisor advisor;
  std::string default_role;
};

struct Permission {
  std::string uri;
  wamp::Match match = wamp::Match::exact;
  std::bitset<kActionNames.size()> allowed;
  bool disclose = false;
};

struct Role {
  std::vector<Permission> permissions;
  std::optional<Advisor> authorizer;  // for what no permission matches
  bool authorizer_decides_patterns = false;
  std::optional<SlowClientPolicy> slow_client;
  bool client_may_choose = true;  // counts only beside `slow_client`
};

struct Settings {
  std::map<std::string, Role, std::less<>> roles;
  std::map<std::string, User, std::less<>> users;  // by authid
  std::map<Method, Authenticator> authenticators;  // for those who are not among the users
  std::string anonymous_role;                      // empty where clients must log in
  std::chrono::milliseconds advisor_timeout{5000};
  std::uint32_t max_failures = 10;
  std::chrono::milliseconds failure_window{60'000};

  // With every right.
  bool admits_anyone() const { return roles.empty() && users.empty() && authenticators.empty(); }
};

}  // namespace spillway::policy::auth
