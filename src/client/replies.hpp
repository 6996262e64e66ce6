// Reads the router's answers and farewells. Any thread may call it.
#pragma once

#include <optional>
#include <spillway/message.hpp>

#include "client/request.hpp"
#include "wamp/messages.hpp"

namespace spillway::client {

// The request that `message` answers, if it is a reply.
std::optional<RequestId> request_answered_by(const wamp::Message& message);

Outcome outcome_of(const wamp::Message& reply);

// Nothing unless `message` is a GOODBYE or an ABORT.
std::optional<SessionEnd> end_announced_by(const wamp::Message& message);

}  // namespace spillway::client
