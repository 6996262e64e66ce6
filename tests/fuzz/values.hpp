// Shared by the serializer targets: nlohmann's readers as a reference, and seeds.
#pragma once

#include <cmath>
#include <optional>
#include <spillway/value.hpp>

#include "fuzz/target.hpp"
#include "wamp/messages/serializer.hpp"

namespace spillway::fuzz {

// Returns nullopt if nlohmann rejects the bytes.
inline std::optional<Value> reference_parse(Serializer serializer, std::string_view bytes) {
  Value value;
  if (serializer == Serializer::json) {
    // It would skip a byte order mark, and stop at a NUL.
    if (bytes.starts_with('\xef') || bytes.find('\0') != std::string_view::npos) return {};
    value = Value::parse(bytes, nullptr, false);
  } else if (serializer == Serializer::msgpack) {
    value = Value::from_msgpack(bytes, true, false);
  } else {
    value = Value::from_cbor(bytes, true, false);
  }
  if (value.is_discarded()) return std::nullopt;
  return std::optional<Value>(std::in_place, std::move(value));
}

// Each JSON text in each serializer, after the byte that chooses it and then `choices`.
inline Seeds in_each_serializer(std::initializer_list<std::string_view> texts,
                                const std::string& choices = "") {
  Seeds seeds;
  for (const std::string_view text : texts) {
    const Value value = Value::parse(text);
    seeds.push_back('\0' + choices + std::string(text));
    Value::to_msgpack(value, seeds.emplace_back('\1' + choices));
    Value::to_cbor(value, seeds.emplace_back('\2' + choices));
  }
  return seeds;
}

}  // namespace spillway::fuzz
