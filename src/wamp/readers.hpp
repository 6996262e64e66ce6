// The reading side of each serializer. Any thread may call these.
#pragma once

#include <string_view>

#include "wamp/envelope.hpp"
#include "wamp/sink.hpp"

namespace spillway::wamp {

// Validate a whole message, and add its elements to an empty envelope.
Fault split_json(std::string_view message, Envelope& envelope);
Fault split_msgpack(std::string_view message, Envelope& envelope);
Fault split_cbor(std::string_view message, Envelope& envelope);
// The same, more quickly. False, with the envelope still empty, for any message that they cannot
// vouch for, which is then for the above to judge.
bool split_plain_json(std::string_view message, Envelope& envelope);
bool split_plain_msgpack(std::string_view message, Envelope& envelope);

// Stream one value to a sink, which must not itself read. Depth and UTF-8 are taken on trust, as
// the bytes are an element of a message that was split, or come from one of our writers.
Fault read_json(std::string_view bytes, Sink& sink);
Fault read_msgpack(std::string_view bytes, Sink& sink);
Fault read_cbor(std::string_view bytes, Sink& sink);

}  // namespace spillway::wamp
