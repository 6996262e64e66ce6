// The opening of a session: what HELLO asks for, what WELCOME answers, and the slow-client policy
// that a client may choose then or later. These are called on the realm's thread.
#pragma once

#include <optional>

#include "realm/courier.hpp"
#include "realm/settings.hpp"
#include "wamp/expected.hpp"

namespace spillway::realm {

// Null where there is none.
const Value& member(const Value& dictionary, std::string_view key);

Refusal expected_hello(const wamp::Message& instead);
Refusal no_such_realm(std::string_view name);

// In these three, `hello` are HELLO's details.
std::optional<Refusal> check_hello(const Value& hello);
// Where everybody has every right, a client may as well name itself.
Identity anonymous_identity(const Session& session, const Value& hello);
// Fills in the rest of a session that has its identity and sends WELCOME, or says why not.
std::optional<Refusal> welcome(Session& session, const Value& hello, const Settings& settings,
                               Courier& courier);

// Puts the given policy in force, with the client's own choice if that is still allowed.
void reapply_policy(Session& session, const Settings& settings);

// Applies a client's own choice of slow-client policy, in its wire form, within what the session
// was given. Returns the policy that is now in force.
Expected<SlowClientPolicy, Refusal> choose_policy(Session& session, const Value& choice,
                                                  const Settings& settings);

}  // namespace spillway::realm
