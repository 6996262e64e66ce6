// Decodes the head of a MessagePack item: its first byte, and the number that follows. The reader
// and the fast path share it.
#pragma once

#include <array>
#include <boost/endian/conversion.hpp>
#include <cstdint>

namespace spillway::wamp {

struct MsgpackHead {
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

// What each first byte means.
inline constexpr auto kMsgpackMarkers = [] {
  using Type = MsgpackHead::Type;
  struct Marker {
    Type type;
    std::uint8_t width;
    std::uint8_t number;
  };
  std::array<Marker, 256> markers{};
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

// Returns the pointer after the head, or null if the bytes end first.
[[gnu::always_inline]] inline const char* read_head(const char* at, const char* end,
                                                    MsgpackHead& head) {
  if (at == end) return nullptr;
  const auto& marker = kMsgpackMarkers[static_cast<unsigned char>(*at++)];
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
