// Reads what authenticators and authorizers answer. A failure never repeats the answer, which may
// hold a secret. Any thread may call these.
#pragma once

#include <spillway/auth.hpp>
#include <spillway/value.hpp>
#include <string_view>

#include "policy/auth/directory.hpp"
#include "wamp/expected.hpp"

namespace spillway::policy::auth {

// A role's name, or {role, authid, realm, extra, secret, salt, iterations, keylen, pubkey}.
Expected<Candidate> read_principal(const Value& answer, const Claim& claim, std::string_view realm,
                                   const Authenticator& authenticator);

// A boolean, or {allow, disclose, cache}.
Expected<Access> read_access(const Value& answer);

}  // namespace spillway::policy::auth
