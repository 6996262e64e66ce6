// Converts the tagged CBOR values that stock encoders write to untagged equivalents. Any thread may
// call these.
#pragma once

#include <cstdint>
#include <optional>

#include "wamp/codec/cbor_parser.hpp"
#include "wamp/codec/value_handler.hpp"

namespace spillway::wamp::cbor {

// JavaScript's typed arrays (RFC 8746). Tag 76 is reserved, and 83 and 87 have 128-bit floats.
constexpr bool is_typed_array(std::uint64_t tag) {
  return tag >= 64 && tag <= 86 && tag != 76 && tag != 83;
}

// Reads the tag's content, emits its untagged equivalent, and returns the handler's result. Returns
// nullopt, with parser and handler untouched, if the tag is unknown or its content is invalid.
std::optional<bool> read_tagged(std::uint64_t tag, Parser& parser, ValueHandler& handler);

}  // namespace spillway::wamp::cbor
