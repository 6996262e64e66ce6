// Rewrites the rare payload that recipients could not read as it was sent. Any thread may call
// these.
#pragma once

#include <string_view>

#include "base/expected.hpp"
#include "wamp/messages/payload.hpp"

namespace spillway::wamp {

// For a payload whose split returned ParseError::needs_rewrite. JSON with NaN or an infinity
// becomes CBOR, which can represent them. In the other serializers, each key of kwargs becomes a
// string.
Expected<OwnedPayload> rewrite(const Payload& payload);

// Builds a payload from two validated values that were nested in another payload. Either may be
// absent. They are checked and rewritten like a message's arguments.
Expected<OwnedPayload> payload_of(Serializer serializer, std::string_view args,
                                  std::string_view kwargs);

}  // namespace spillway::wamp
