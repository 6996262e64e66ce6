// Checks a sender's options, and copies from them and from its identity into its recipient's
// details. These are called on the realm's thread.
#pragma once

#include <optional>
#include <spillway/value.hpp>
#include <string>

#include "realm/audience.hpp"
#include "realm/refusal.hpp"
#include "realm/session.hpp"

namespace spillway::realm {

// Refuses an option that must be true or false and is neither.
std::optional<Refusal> check_flags(const Value& options, std::initializer_list<const char*> keys);

// Checks the options of a PUBLISH, and returns its audience.
Expected<Audience, Refusal> check_publish_options(const Value& options);

// `as` is "publisher" or "caller".
void disclose(const Session& sender, const std::string& as, Value& details);

bool uses_passthru(const Value& options);
std::string passthru_not_announced(std::string_view message_name);
// Copies the options of payload passthru mode, and returns whether that mode is used.
bool forward_passthru(const Value& options, Value& details);

}  // namespace spillway::realm
