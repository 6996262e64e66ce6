// The opening of a session: what HELLO asks for, and what WELCOME answers.
#pragma once

#include <optional>

#include "realm/courier.hpp"
#include "realm/settings.hpp"
#include "wamp/expected.hpp"

namespace spillway::realm {

Refusal expected_hello(const wamp::Message& instead);

// Fills in the session from its HELLO and sends WELCOME, or says why not.
std::optional<Refusal> welcome(Session& session, const wamp::Hello& hello, const Settings& settings,
                               Courier& courier);

// Applies a client's own choice of slow-client policy, in its wire form, within what the session
// was given. Returns the policy that is now in force.
Expected<SlowClientPolicy, Refusal> choose_policy(Session& session, const Value& choice,
                                                  const Settings& settings);

}  // namespace spillway::realm
