// Client-side authentication. Any thread may call these functions, and both throw Error.
#pragma once

#include <spillway/client.hpp>
#include <string>

#include "wamp/messages/messages.hpp"

namespace spillway::client {

// Adds the authmethod, and any authextra that it needs, to HELLO's details.
void add_login_details(const ClientOptions& options, Value& details);

// Returns the signature for AUTHENTICATE.
std::string answer_challenge(const ClientOptions& options, const wamp::Challenge& challenge);

}  // namespace spillway::client
