// What the tests of the serializers share.
#pragma once

#include <doctest/doctest.h>

#include <optional>
#include <string>
#include <string_view>

#include "wamp/codec/decoder.hpp"
#include "wamp/codec/encoder.hpp"
#include "wamp/messages/serializer.hpp"

namespace spillway::test {

inline constexpr auto kJson = Serializer::json;
inline constexpr auto kMsgpack = Serializer::msgpack;
inline constexpr auto kCbor = Serializer::cbor;

inline std::string from_hex(std::string_view hex) {
  std::string digits{hex};
  std::erase(digits, ' ');
  std::string bytes;
  for (std::size_t at = 0; at < digits.size(); at += 2) {
    bytes.push_back(static_cast<char>(std::stoi(digits.substr(at, 2), nullptr, 16)));
  }
  return bytes;
}

// Returns JSON text unchanged, and decodes the other two serializers from hexadecimal.
inline std::string literal_bytes(Serializer serializer, std::string_view text) {
  return serializer == Serializer::json ? std::string{text} : from_hex(text);
}

// nlohmann's own serializers are the independent reference.
inline std::string reference_bytes(Serializer serializer, const Value& value) {
  if (serializer == Serializer::json) return value.dump();
  const auto bytes =
      serializer == Serializer::msgpack ? Value::to_msgpack(value) : Value::to_cbor(value);
  return {bytes.begin(), bytes.end()};
}

inline Value reference_value(Serializer serializer, std::string_view bytes) {
  if (serializer == Serializer::json) return Value::parse(bytes);
  return serializer == Serializer::msgpack ? Value::from_msgpack(bytes) : Value::from_cbor(bytes);
}

// Decodes and encodes again. On failure, returns the error message or "unrepresentable".
inline std::string relay(Serializer from, std::string_view bytes, Serializer to,
                         std::size_t max_nesting = 128) {
  wamp::Decoder decoder{max_nesting};
  const auto message = decoder.decode(from, bytes);
  if (!message) return message.error().message;
  const FrameRef frame = wamp::encode(to, *message);
  return frame ? std::string{frame->bytes()} : "unrepresentable";
}

// A YIELD whose one argument is `value`, written as for literal_bytes().
inline std::string yield_of(Serializer serializer, std::string_view value) {
  if (serializer == kJson) return "[70,1,{},[" + std::string{value} + "]]";
  return from_hex((serializer == kMsgpack ? "9446018091" : "84184601a081") + std::string{value});
}

inline bool becomes(Serializer from, std::string_view value, Serializer to,
                    std::string_view expected) {
  return relay(from, yield_of(from, value), to) == yield_of(to, expected);
}

inline bool is_unrepresentable(Serializer from, std::string_view value, Serializer to) {
  return relay(from, yield_of(from, value), to) == "unrepresentable";
}

}  // namespace spillway::test
