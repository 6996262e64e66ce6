// Parses the results of dynamic authenticators and authorizers. A failure never quotes the result,
// which may hold a secret. Any thread may call these.
#pragma once

#include <spillway/auth.hpp>
#include <spillway/value.hpp>
#include <string_view>

#include "auth/user_database.hpp"
#include "base/expected.hpp"

namespace spillway::auth {

// Accepts a role name, or {role, authid, realm, extra, claims, secret, salt, iterations, keylen,
// pubkey}.
Expected<UserRecord> read_principal(const Value& result, const ClaimedIdentity& claim,
                                    std::string_view realm, const Authenticator& authenticator);

// Accepts a boolean, or {allow, disclose, cache}.
Expected<Access> read_access(const Value& result);

}  // namespace spillway::auth
