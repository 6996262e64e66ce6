// Interprets the router's replies, GOODBYE and ABORT. Any thread may call these.
#pragma once

#include <optional>
#include <spillway/message.hpp>
#include <string>

#include "client/request.hpp"
#include "wamp/messages/messages.hpp"

namespace spillway::client {

// Returns the id of the request that `message` answers, if it is a reply.
std::optional<RequestId> request_id_of_reply(const wamp::Message& message);

Outcome outcome_of(const wamp::Message& reply, bool keeps_encoding);

// Returns nullopt unless `message` is a GOODBYE or an ABORT.
std::optional<SessionEnd> session_end_of(const wamp::Message& message);

// Says that the router should not have sent `message`.
std::string unexpected(const wamp::Message& message);

}  // namespace spillway::client
