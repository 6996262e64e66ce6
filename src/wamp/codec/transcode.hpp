// Converts one value between encoded bytes, a Value and a ValueHandler. Any thread may call these.
#pragma once

#include <functional>
#include <optional>
#include <spillway/value.hpp>
#include <string>
#include <string_view>

#include "base/buffer.hpp"
#include "wamp/codec/value_handler.hpp"

namespace spillway::wamp {

// For the message that explains why to_value() or decode_into() has failed.
inline constexpr std::string_view kWhatNoValueHolds =
    "an unknown extension or tag, an integer past 64 bits, or a key that cannot be a string";

// These return false or nullopt if the target cannot hold the value. Bytes must be validated.
bool emit_value(Serializer serializer, std::string_view bytes, ValueHandler& handler);
bool emit_value(const Value& value, ValueHandler& handler);
std::optional<Value> to_value(Serializer serializer, std::string_view bytes);
// Reuses the memory of the lists and strings that `into` has in the same places.
bool decode_into(Value& into, Serializer serializer, std::string_view bytes);
bool append(Buffer& out, Serializer serializer, const Value& value);
bool transcode(Serializer from, std::string_view bytes, Serializer to, Buffer& out);
std::optional<std::string> to_bytes(Serializer serializer, const Value& value);

// Receives an encoded key, which is empty in a list, and its value. Returning false stops the loop.
using ItemVisitor = std::function<bool(std::string_view key, std::string_view value)>;
// `container` is one validated list or dictionary, or nothing. False if the visitor stopped.
bool for_each_item(Serializer serializer, std::string_view container, const ItemVisitor& visit);
bool is_null(Serializer serializer, std::string_view value);
// The string that an encoded key stands for, if there is one.
std::optional<std::string> key_text(Serializer serializer, std::string_view key);

}  // namespace spillway::wamp
