// Moves one value between bytes, a Value and a sink. Any thread may call these.
#pragma once

#include <optional>
#include <spillway/value.hpp>
#include <string>
#include <string_view>

#include "wamp/buffer.hpp"
#include "wamp/sink.hpp"

namespace spillway::wamp {

// Each gives false, or nothing, where the target cannot hold the value. Bytes are validated ones.
bool stream(Serializer serializer, std::string_view bytes, Sink& sink);
bool stream(const Value& value, Sink& sink);
std::optional<Value> to_value(Serializer serializer, std::string_view bytes);
// Reuses the memory of the lists and strings that `into` has in the same places.
bool overwrite(Value& into, Serializer serializer, std::string_view bytes);
bool append(Buffer& out, Serializer serializer, const Value& value);
std::optional<std::string> to_bytes(Serializer serializer, const Value& value);

}  // namespace spillway::wamp
