// One [[realm.jwt]] table: whose tokens a realm accepts, and how they become logins.
#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "auth/tokens/verification_key.hpp"

namespace spillway::auth {

struct JwksUrl {
  std::string url;  // may hold a password, so it must not be logged
  std::string ca_file;
  std::chrono::milliseconds refresh = std::chrono::minutes(5);

  bool operator==(const JwksUrl&) const = default;
};

struct Issuer {
  // If one of these two is empty, a token must not have that claim.
  std::string name;
  std::string audience;
  std::vector<Algorithm> algorithms;
  KeySet keys;
  JwksUrl jwks;  // where the keys come from, unless its URL is empty
  std::string authid_claim = "sub";
  std::string authid_prefix;
  std::string role_claim = "role";  // empty if every token gets the default role
  std::string default_role;
  std::chrono::milliseconds leeway = std::chrono::seconds(10);
};

}  // namespace spillway::auth
