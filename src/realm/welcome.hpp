// Opening a session: validates HELLO, sends WELCOME, and applies the slow-client policy that a
// client requests in HELLO or later. Called on the realm's thread.
#pragma once

#include <optional>

#include "base/expected.hpp"
#include "realm/message_sender.hpp"
#include "realm/settings.hpp"

namespace spillway::realm {

WampError expected_hello(const wamp::Message& instead);
WampError no_such_realm(std::string_view name);

// In the next three functions, `hello` is the details of HELLO.
std::optional<WampError> check_hello(const Value& hello);
// Accepts the authid that the client claims, which is harmless in a realm without authentication.
Identity anonymous_identity(const Session& session, const Value& hello);
// Sets the session's features and policy, and sends WELCOME. Its identity must be set already.
// `resumed` is empty unless the session is resumable.
std::optional<WampError> welcome(Session& session, const Value& hello, const Settings& settings,
                                 MessageSender& message_sender, std::optional<bool> resumed);

// Applies the session's base policy, or the client's own choice if that is still allowed.
void reapply_policy(Session& session, const Settings& settings);

// Applies a slow-client policy that the client requested, in its wire form, limited by the
// session's base policy. Returns the effective policy.
Expected<SlowClientPolicy, WampError> choose_policy(Session& session, const Value& choice,
                                                    const Settings& settings);

}  // namespace spillway::realm
