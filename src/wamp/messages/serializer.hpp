// The serializers' names.
#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <spillway/value.hpp>
#include <string_view>

namespace spillway::wamp {

// In the order of their numbers in a raw socket's handshake, from 1.
inline constexpr std::array kSerializers{Serializer::json, Serializer::msgpack, Serializer::cbor};

constexpr std::size_t index_of(Serializer serializer) {
  return static_cast<std::size_t>(serializer);
}

constexpr std::string_view name_of(Serializer serializer) {
  return std::array<std::string_view, 3>{"json", "msgpack", "cbor"}[index_of(serializer)];
}

constexpr std::optional<Serializer> serializer_named(std::string_view name) {
  for (const Serializer serializer : kSerializers) {
    if (name_of(serializer) == name) return serializer;
  }
  return std::nullopt;
}

}  // namespace spillway::wamp
