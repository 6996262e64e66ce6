// The MessagePack fast path. It validates and splits the most common messages in one pass: those
// with no extensions and only string keys. It makes none of the general reader's calls to a
// handler.
#include "wamp/codec/msgpack_head.hpp"
#include "wamp/codec/readers.hpp"

namespace spillway::wamp {
namespace {

// Each method takes a pointer to the start of an item and returns the pointer after it, or null if
// the bytes are unsupported.
class FastMsgpackScanner {
 public:
  explicit FastMsgpackScanner(std::string_view message)
      : begin_(message.data()), end_(begin_ + message.size()) {}

  bool message(Envelope& envelope) const {
    const std::size_t levels = envelope.max_nesting - 1;
    Head list;
    const char* at = read_head(begin_, end_, list);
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
  using Head = MsgpackHead;
  using Type = Head::Type;

  const char* element(const char* start, Element& element, std::size_t levels) const {
    Head found;
    const char* end = read_head(start, end_, found);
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
    for (auto left = container.number * (has_keys ? 2 : 1); left > 0 && at != nullptr; --left) {
      Head item;
      at = read_head(at, end_, item);
      if (at == nullptr || (has_keys && left % 2 == 0 && item.type != Type::text)) return nullptr;
      if (item.type == Type::text || item.type == Type::binary) {
        at = content(at, item);
      } else if (item.type >= Type::list) {
        at = levels == 0 ? nullptr : items(at, item, levels - 1);
      } else if (item.type <= Type::extension) {
        return nullptr;
      }
    }
    return at;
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
  return FastMsgpackScanner(message).message(envelope);
}

}  // namespace spillway::wamp
