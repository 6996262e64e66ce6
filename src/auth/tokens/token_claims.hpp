// Checks the claims of a token whose signature is good. Any thread may call these.
#pragma once

#include <chrono>
#include <spillway/value.hpp>
#include <string>

#include "auth/settings.hpp"
#include "base/expected.hpp"

namespace spillway::auth {

struct TokenUser {
  std::string authid;
  std::string role;
};

// Who the token stands for in this realm, whatever the time.
Expected<TokenUser> identify(const Value& claims, const Issuer& issuer, const Settings& settings);

// How long a session with this token may last.
Expected<std::chrono::milliseconds> lifetime_of(const Value& claims, const Issuer& issuer,
                                                std::chrono::system_clock::time_point now);

// By `iat`, or else by `exp`. Both must have passed lifetime_of().
bool is_older(const Value& claims, const Value& than);

}  // namespace spillway::auth
