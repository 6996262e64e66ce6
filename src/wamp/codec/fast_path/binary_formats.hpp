// What the fast path must know of MessagePack and of CBOR, so that one template serves both.
#pragma once

#include <cstdint>
#include <optional>

#include "wamp/codec/item_head.hpp"

namespace spillway::wamp {

struct MsgpackFormat {
  static constexpr const Markers& kMarkers = kMsgpackMarkers;
  static constexpr unsigned kFirstShortText = 0xa0;  // whose first byte holds its size
  static constexpr unsigned kSmallIntegers = 128;    // which are their first byte
  static constexpr unsigned kDouble = 0xcb;

  static std::optional<std::int64_t> signed_value(const ItemHead& head) {
    return msgpack_signed_value(head);
  }
};

struct CborFormat {
  static constexpr const Markers& kMarkers = kCborMarkers;
  static constexpr unsigned kFirstShortText = 0x60;
  static constexpr unsigned kSmallIntegers = cbor::kOneByte;
  static constexpr unsigned kDouble = 0xfb;

  static std::optional<std::int64_t> signed_value(const ItemHead& head) {
    if (head.number > INT64_MAX) return std::nullopt;
    return -1 - static_cast<std::int64_t>(head.number);
  }
};

}  // namespace spillway::wamp
