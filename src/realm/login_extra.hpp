// The data that a login attaches to a session besides its identity: its authextra, and the
// attributes that publishers filter by. Called on the realm's thread.
#pragma once

#include <cstddef>
#include <optional>

#include "base/expected.hpp"
#include "realm/session.hpp"
#include "realm/wamp_error.hpp"

namespace spillway::realm {

// The size limit for the authextra that a client supplies, and for the one that the meta API and
// other nodes get.
inline constexpr std::size_t kMaxExtraBytes = 16384;

// Counts the bytes of text, plus a fixed cost per value.
bool exceeds_extra_limit(const Value& extra);

// Claims must be a dictionary within the same limit, which also bounds their lists.
std::optional<Failure> check_claims(const Value& claims);

// Sets authextra and attributes from the dictionary of a configured user or an authenticator. Null
// clears them.
void set_extra(Session& session, Value extra);

// The authextra of HELLO, without the resume ID, which may be a secret, and without its position.
Value extra_without_resume(const Value& hello);

// Sets authextra and attributes from HELLO. Only a realm without authentication may trust those.
std::optional<WampError> set_extra_from_hello(Session& session, const Value& hello);

// The session's authextra, or null if it is too large, too deep, or not representable in every
// serializer. Otherwise a client could make its on_join event undeliverable to a monitor.
const Value& shared_extra(const Session& session);

}  // namespace spillway::realm
