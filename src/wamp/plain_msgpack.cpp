// Checks and splits the commonest MessagePack messages in one pass: those without extensions, and
// with only text for keys. For those, msgpack-c's visitor costs more than all the rest of routing.
#include <boost/endian/conversion.hpp>

#include "wamp/readers.hpp"

namespace spillway::wamp {
namespace {

// What a value's first byte says. The number is a natural's value, and the others' size or count.
struct Marker {
  enum class Type : std::uint8_t { unusual, scalar, binary, natural, text, list, dictionary };

  Type type = Type::unusual;
  std::uint8_t width = 0;   // of the number that follows
  std::uint8_t number = 0;  // where none follows
};

constexpr auto kMarkers = [] {
  using Type = Marker::Type;
  std::array<Marker, 256> markers{};
  const auto holding = [&](Type type, unsigned first, unsigned count) {
    for (unsigned n = 0; n < count; ++n) markers[first + n] = {type, 0, std::uint8_t(n)};
  };
  const auto followed = [&](Type type, unsigned first, std::initializer_list<std::uint8_t> widths) {
    for (const std::uint8_t width : widths) markers[first++] = {type, width, 0};
  };
  holding(Type::natural, 0x00, 128);
  holding(Type::dictionary, 0x80, 16);
  holding(Type::list, 0x90, 16);
  holding(Type::text, 0xa0, 32);
  holding(Type::scalar, 0xc0, 1);  // null
  holding(Type::scalar, 0xc2, 2);  // booleans
  followed(Type::binary, 0xc4, {1, 2, 4});
  followed(Type::scalar, 0xca, {4, 8});  // floats
  followed(Type::natural, 0xcc, {1, 2, 4, 8});
  followed(Type::scalar, 0xd0, {1, 2, 4, 8});  // signed integers
  followed(Type::text, 0xd9, {1, 2, 4});
  followed(Type::list, 0xdc, {2, 4});
  followed(Type::dictionary, 0xde, {2, 4});
  holding(Type::scalar, 0xe0, 32);  // negative integers
  return markers;
}();

// Each method takes the place where something starts, and returns the place after it, or null where
// the bytes are anything else.
class PlainMsgpackScanner {
 public:
  explicit PlainMsgpackScanner(std::string_view message)
      : begin_(message.data()), end_(begin_ + message.size()) {}

  bool message(Envelope& envelope) const {
    const std::size_t levels = envelope.max_nesting - 1;
    Head list;
    const char* at = head(begin_, list);
    if (at == nullptr || list.type != Type::list || list.number > Envelope::kMaxElements) {
      return false;
    }
    for (std::size_t index = 0; index < list.number; ++index) {
      at = element(at, envelope.elements[index], levels);
      if (at == nullptr) return false;
    }
    if (at != end_) return false;
    envelope.size = list.number;
    return true;
  }

 private:
  using Type = Marker::Type;

  struct Head {
    Type type = Type::unusual;
    std::uint64_t number = 0;
  };

  const char* element(const char* start, Element& element, std::size_t levels) const {
    Head found;
    const char* end = head(start, found);
    if (end == nullptr) return nullptr;
    if (found.type == Type::natural && found.number <= kMaxId) {
      element.kind = Element::Kind::count;
      element.count = found.number;
    } else if (found.type == Type::text) {
      end = content(end, found);
      if (end == nullptr) return nullptr;
      element.kind = Element::Kind::text;
      element.text = {end - found.number, found.number};
    } else if (found.type >= Type::list && levels > 0) {
      element.kind = found.type == Type::list ? Element::Kind::list : Element::Kind::dictionary;
      element.empty = found.number == 0;
      if (found.number != 0) end = items(end, found, levels - 1);
      if (end == nullptr) return nullptr;
    } else {
      return nullptr;
    }
    element.bytes = {start, end};
    return end;
  }

  // Of a list or a dictionary.
  const char* items(const char* at, Head container, std::size_t levels) const {
    const bool has_keys = container.type == Type::dictionary;
    for (auto left = container.number * (has_keys ? 2 : 1); left > 0 && at != nullptr; --left) {
      Head item;
      at = head(at, item);
      if (at == nullptr || (has_keys && left % 2 == 0 && item.type != Type::text)) return nullptr;
      if (item.type == Type::text || item.type == Type::binary) {
        at = content(at, item);
      } else if (item.type >= Type::list) {
        at = levels == 0 ? nullptr : items(at, item, levels - 1);
      } else if (item.type == Type::unusual) {
        return nullptr;
      }
    }
    return at;
  }

  // Of text or binary.
  [[gnu::always_inline]] const char* content(const char* at, Head found) const {
    if (found.number > static_cast<std::size_t>(end_ - at)) return nullptr;
    return found.type == Type::binary || is_utf8({at, found.number}) ? at + found.number : nullptr;
  }

  [[gnu::always_inline]] const char* head(const char* at, Head& found) const {
    if (at == end_) return nullptr;
    const Marker& marker = kMarkers[static_cast<unsigned char>(*at++)];
    found = {marker.type, marker.number};
    if (marker.width == 0) return at;
    if (end_ - at < marker.width) return nullptr;
    const auto* bytes = reinterpret_cast<const unsigned char*>(at);
    found.number = marker.width == 1   ? *bytes
                   : marker.width == 2 ? boost::endian::load_big_u16(bytes)
                   : marker.width == 4 ? boost::endian::load_big_u32(bytes)
                                       : boost::endian::load_big_u64(bytes);
    return at + marker.width;
  }

  const char* begin_;
  const char* end_;
};

}  // namespace

bool split_plain_msgpack(std::string_view message, Envelope& envelope) {
  return PlainMsgpackScanner(message).message(envelope);
}

}  // namespace spillway::wamp
