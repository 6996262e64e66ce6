// Application data, and the encodings that carry it.
#pragma once

#include <cstdint>
#include <nlohmann/json.hpp>

namespace spillway {

// Any WAMP value. Bytes are `Value::binary(...)` under every serializer.
using Value = nlohmann::json;

enum class Serializer : std::uint8_t { json, msgpack, cbor };

}  // namespace spillway
