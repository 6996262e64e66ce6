// What the tests of the serializers share.
#pragma once

#include <doctest/doctest.h>

#include <optional>
#include <string>
#include <string_view>

#include "wamp/decoder.hpp"
#include "wamp/encoder.hpp"
#include "wamp/serializer.hpp"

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

// JSON as it stands, and the other two from hexadecimal.
inline std::string spelled(Serializer serializer, std::string_view text) {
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

// Decodes and encodes again. Gives the failure's sentence, or "unrepresentable", in place of bytes.
inline std::string relay(Serializer from, std::string_view bytes, Serializer to,
                         std::size_t max_nesting = 128) {
  wamp::Decoder decoder{max_nesting};
  const auto message = decoder.decode(from, bytes);
  if (!message) return message.error().message;
  const FrameRef frame = wamp::encode(to, *message);
  return frame ? std::string{frame->bytes()} : "unrepresentable";
}

}  // namespace spillway::test
