// The fast path of MessagePack and CBOR. It validates and splits the most common messages in one
// pass: those with only string keys, and without extensions, tags or indefinite lengths. It makes
// none of the general readers' calls to a handler.
#include "wamp/codec/fast_path/binary_formats.hpp"
#include "wamp/codec/readers.hpp"

namespace spillway::wamp {
namespace {

// Each method takes a pointer to the start of an item and returns the pointer after it, or null if
// the bytes are unsupported.
template <class Format>
class FastBinaryScanner {
 public:
  explicit FastBinaryScanner(std::string_view message)
      : begin_(message.data()), end_(begin_ + message.size()) {}

  bool message(Envelope& envelope) const {
    const std::size_t levels = envelope.max_nesting - 1;
    Head list;
    const char* at = read_head(Format::kMarkers, begin_, end_, list);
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
  using Head = ItemHead;
  using Type = Head::Type;

  const char* element(const char* start, Element& element, std::size_t levels) const {
    Head found;
    const char* end = read_head(Format::kMarkers, start, end_, found);
    if (end == nullptr) return nullptr;
    if (found.type == Type::unsigned_integer && found.number <= kMaxId) {
      element.kind = Element::Kind::id;
      element.id = found.number;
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

  // Scans the items of a list or a dictionary.
  const char* items(const char* at, Head container, std::size_t levels) const {
    const bool has_keys = container.type == Type::dictionary;
    for (auto left = container.number; left > 0 && at != nullptr; --left) {
      if (has_keys) at = key(at);
      if (at != nullptr) at = value(at, levels);
    }
    return at;
  }

  [[gnu::always_inline]] const char* key(const char* at) const {
    if (const char* after = short_ascii(at)) return after;
    Head item;
    at = read_head(Format::kMarkers, at, end_, item);
    return at != nullptr && item.type == Type::text ? content(at, item) : nullptr;
  }

  // The usual items are told by branches, which the processor runs ahead of. It would have to wait
  // for a size from the table.
  [[gnu::always_inline]] const char* value(const char* at, std::size_t levels) const {
    constexpr std::ptrdiff_t kDoubleSize = 1 + sizeof(double);
    if (end_ - at >= kDoubleSize) {
      const unsigned first = static_cast<unsigned char>(*at);
      if (first < Format::kSmallIntegers) return at + 1;
      if (first == Format::kDouble) return at + kDoubleSize;
      if (const char* after = short_ascii(at)) return after;
    }
    Head item;
    at = read_head(Format::kMarkers, at, end_, item);
    if (at == nullptr || item.type <= Type::extension) return nullptr;
    if (item.type == Type::text || item.type == Type::binary) return content(at, item);
    if (item.type < Type::list) return at;
    return levels == 0 ? nullptr : items(at, item, levels - 1);
  }

  // Null unless the item is ASCII text that one vector holds.
  [[gnu::always_inline]] const char* short_ascii(const char* at) const {
    if (end_ - at <= std::ptrdiff_t{kVec16Size}) return nullptr;
    const unsigned size = static_cast<unsigned char>(*at) - Format::kFirstShortText;
    if (size > kVec16Size) return nullptr;
    return (high_bits(load_vec16(at + 1)) & ((1U << size) - 1)) == 0 ? at + 1 + size : nullptr;
  }

  // Scans the content of text or binary.
  [[gnu::always_inline]] const char* content(const char* at, Head found) const {
    if (found.number > static_cast<std::size_t>(end_ - at)) return nullptr;
    return found.type == Type::binary || is_utf8({at, found.number}) ? at + found.number : nullptr;
  }

  const char* begin_;
  const char* end_;
};

}  // namespace

bool split_msgpack_fast(std::string_view message, Envelope& envelope) {
  return FastBinaryScanner<MsgpackFormat>(message).message(envelope);
}

bool split_cbor_fast(std::string_view message, Envelope& envelope) {
  return FastBinaryScanner<CborFormat>(message).message(envelope);
}

}  // namespace spillway::wamp
