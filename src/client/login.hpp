// The client's part in logging in. Any thread may call these, and both throw Error.
#pragma once

#include <spillway/client.hpp>
#include <string>

#include "wamp/messages.hpp"

namespace spillway::client {

// Adds the method, and what it needs the router to know, to HELLO's details.
void announce_login(const ClientOptions& options, Value& details);

// The signature for AUTHENTICATE.
std::string answer_challenge(const ClientOptions& options, const wamp::Challenge& challenge);

}  // namespace spillway::client
