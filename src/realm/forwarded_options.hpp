// Validates a sender's options, and copies options and the sender's identity into the details that
// the recipient gets. Called on the realm's thread.
#pragma once

#include <optional>
#include <spillway/value.hpp>
#include <string>

#include "realm/pubsub/recipient_filter.hpp"
#include "realm/session.hpp"
#include "realm/wamp_error.hpp"

namespace spillway::realm {

// Returns an error if one of the `keys` is present and not a boolean.
std::optional<WampError> check_flags(const Value& options, std::initializer_list<const char*> keys);

// Returns an error for a sharding option. Ignoring one would send the event or call to sessions
// that the sender meant to exclude.
std::optional<WampError> check_unsharded(const Value& options);

// Refuses the options of a CALL that would choose its callee, or the audience of an event that one
// of the router's procedures publishes.
std::optional<WampError> check_call_options(const Value& options);

// Validates the options of a PUBLISH, and returns its recipient filter.
Expected<RecipientFilter, WampError> check_publish_options(const Value& options);

// Adds the sender's id, authid and authrole to `details`. `as` is "publisher" or "caller".
void disclose(const Session& sender, const std::string& as, Value& details);

// Copies transaction_hash, which Autobahn clients use to detect a repeated event or call.
void forward_transaction_hash(const Value& options, Value& details);

bool uses_passthru(const Value& options);
std::string passthru_not_announced(std::string_view message_name);
// Copies the options of payload passthru mode, and returns whether that mode is used.
bool forward_passthru(const Value& options, Value& details);

}  // namespace spillway::realm
