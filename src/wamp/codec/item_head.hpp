// Decodes the head of a MessagePack or CBOR item: its first byte, and the number that follows.
#pragma once

#include <array>
#include <boost/endian/conversion.hpp>
#include <cstdint>

#include "wamp/codec/cbor.hpp"

namespace spillway::wamp {

struct ItemHead {
  // The fast path relies on the order: it supports neither of the first two, and containers are
  // last.
  enum class Type : std::uint8_t {
    invalid,
    extension,
    null,
    boolean,
    floating_point,
    signed_integer,
    binary,
    unsigned_integer,
    text,
    list,
    dictionary
  };

  Type type = Type::invalid;
  std::uint8_t width = 0;    // of the number in bytes, or zero if the first byte holds it
  std::uint64_t number = 0;  // a scalar's bits, a size or an item count
};

// What a first byte means.
struct Marker {
  ItemHead::Type type;
  std::uint8_t width;
  std::uint8_t number;
};
using Markers = std::array<Marker, 256>;

inline constexpr Markers kMsgpackMarkers = [] {
  using Type = ItemHead::Type;
  Markers markers{};
  const auto set_fixed = [&](Type type, unsigned first, unsigned count) {
    for (unsigned n = 0; n < count; ++n) markers[first + n] = {type, 0, std::uint8_t(n)};
  };
  const auto set_sized = [&](Type type, unsigned first,
                             std::initializer_list<std::uint8_t> widths) {
    for (const std::uint8_t width : widths) markers[first++] = {type, width, 0};
  };
  set_fixed(Type::unsigned_integer, 0x00, 128);
  set_fixed(Type::dictionary, 0x80, 16);
  set_fixed(Type::list, 0x90, 16);
  set_fixed(Type::text, 0xa0, 32);
  set_fixed(Type::null, 0xc0, 1);
  set_fixed(Type::boolean, 0xc2, 2);
  set_sized(Type::binary, 0xc4, {1, 2, 4});
  set_sized(Type::extension, 0xc7, {1, 2, 4});
  set_sized(Type::floating_point, 0xca, {4, 8});
  set_sized(Type::unsigned_integer, 0xcc, {1, 2, 4, 8});
  set_sized(Type::signed_integer, 0xd0, {1, 2, 4, 8});
  for (unsigned n = 0; n < 5; ++n) markers[0xd4 + n] = {Type::extension, 0, std::uint8_t(1U << n)};
  set_sized(Type::text, 0xd9, {1, 2, 4});
  set_sized(Type::list, 0xdc, {2, 4});
  set_sized(Type::dictionary, 0xde, {2, 4});
  set_fixed(Type::signed_integer, 0xe0, 32);  // counted from -32
  return markers;
}();

// For the fast path. Tags, indefinite lengths and unassigned simple values count as invalid.
inline constexpr Markers kCborMarkers = [] {
  using Type = ItemHead::Type;
  using cbor::Major;
  Markers markers{};
  const auto set = [&](Major major, unsigned info, Type type, unsigned number) {
    const unsigned width = info < cbor::kOneByte ? 0 : 1U << (info - cbor::kOneByte);
    markers[std::uint8_t(first_byte(major, info))] = {type, std::uint8_t(width),
                                                      std::uint8_t(number)};
  };
  for (unsigned info = 0; info <= cbor::kEightBytes; ++info) {
    set(Major::unsigned_integer, info, Type::unsigned_integer, info);
    set(Major::negative, info, Type::signed_integer, info);
    set(Major::bytes, info, Type::binary, info);
    set(Major::text, info, Type::text, info);
    set(Major::list, info, Type::list, info);
    set(Major::dictionary, info, Type::dictionary, info);
    if (info >= cbor::kTwoBytes) set(Major::simple, info, Type::floating_point, 0);
  }
  set(Major::simple, cbor::kFalse, Type::boolean, 0);
  set(Major::simple, cbor::kTrue, Type::boolean, 1);
  set(Major::simple, cbor::kNull, Type::null, 0);
  set(Major::simple, cbor::kUndefined, Type::null, 0);
  return markers;
}();

// The value of a MessagePack item of the type signed_integer.
inline std::int64_t msgpack_signed_value(const ItemHead& head) {
  if (head.width == 0) return static_cast<std::int64_t>(head.number) - 32;
  const int unused_bits = 64 - 8 * head.width;
  return static_cast<std::int64_t>(head.number << unused_bits) >> unused_bits;
}

// Returns the pointer after the head, or null if the bytes end first.
[[gnu::always_inline]] inline const char* read_head(const Markers& markers, const char* at,
                                                    const char* end, ItemHead& head) {
  if (at == end) return nullptr;
  const auto& marker = markers[static_cast<unsigned char>(*at++)];
  head = {marker.type, marker.width, marker.number};
  if (marker.width == 0) return at;
  if (end - at < marker.width) return nullptr;
  const auto* bytes = reinterpret_cast<const unsigned char*>(at);
  head.number = marker.width == 1   ? *bytes
                : marker.width == 2 ? boost::endian::load_big_u16(bytes)
                : marker.width == 4 ? boost::endian::load_big_u32(bytes)
                                    : boost::endian::load_big_u64(bytes);
  return at + marker.width;
}

}  // namespace spillway::wamp
