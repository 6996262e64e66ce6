#include <doctest/doctest.h>

#include <string>

#include "wamp/codec/null_handler.hpp"
#include "wamp/codec/readers.hpp"

namespace spillway::wamp {
namespace {

TEST_CASE("a MessagePack scalar of any first byte reads as nlohmann's parser reads it") {
  for (unsigned first = 0; first < 256; ++first) {
    const bool is_scalar = first < 0x80 || first == 0xc0 || first == 0xc2 || first == 0xc3 ||
                           (first >= 0xca && first <= 0xd3) || first >= 0xe0;
    if (!is_scalar) continue;
    for (const char* rest :
         {"\x41\x02\x03\x04\x05\x06\x07\x08", "\xc1\xf2\xf3\xf4\xf5\xf6\xf7\xf8"}) {
      CAPTURE(first);
      const std::string bytes = static_cast<char>(first) + std::string(rest);
      const Value expected = Value::from_msgpack(bytes, /*strict=*/false);
      CHECK(to_value(Serializer::msgpack, bytes).value().dump() == expected.dump());
    }
  }
}

TEST_CASE("the MessagePack reader bounds its recursion even if the handler does not") {
  NullHandler handler;
  CHECK(read_msgpack(std::string(kMaxDepth, '\x91') + '\x01', handler) == ParseError::none);
  CHECK(read_msgpack(std::string(1'000'000, '\x91'), handler) == ParseError::too_deep);
  CHECK(read_msgpack(std::string(1'000'000, '\x81'), handler) == ParseError::too_deep);
}

}  // namespace
}  // namespace spillway::wamp
