// Emits a validated MessagePack or CBOR value to a writer whose type is known, so that no call is
// virtual. It supports what the fast path's scanner does, and leaves the rest to the full readers.
#pragma once

#include <string_view>

#include "wamp/codec/cbor_parser.hpp"
#include "wamp/codec/fast_path/binary_formats.hpp"
#include "wamp/codec/value_handler.hpp"

namespace spillway::wamp {

template <class Format, class Writer>
class BinaryEmitter {
 public:
  BinaryEmitter(std::string_view bytes, Writer& writer)
      : at_(bytes.data()), end_(at_ + bytes.size()), writer_(writer) {}

  // After false, what the writer has got is of no use.
  bool emit() { return value(kMaxDepth); }

 private:
  using Type = ItemHead::Type;

  [[gnu::always_inline]] bool value(std::size_t levels) {
    ItemHead head;
    std::string_view content;
    if (!read(head)) return false;
    switch (head.type) {
      case Type::null:
        return writer_.null();
      case Type::boolean:
        return writer_.boolean(head.number != 0);
      case Type::unsigned_integer:
        return writer_.unsigned_integer(head.number);
      case Type::signed_integer: {
        const auto number = Format::signed_value(head);
        return number && write_integer(writer_, *number);
      }
      case Type::floating_point:
        return writer_.floating_point(cbor::to_double(head.number, head.width));
      case Type::text:
        return take(head.number, content) && writer_.text(content);
      case Type::binary:
        return take(head.number, content) && writer_.binary(content);
      case Type::list:
      case Type::dictionary:
        return levels > 0 && container(head, levels - 1);
      default:
        return false;
    }
  }

  bool container(ItemHead head, std::size_t levels) {
    const bool has_keys = head.type == Type::dictionary;
    writer_.begin_container(has_keys, static_cast<std::uint32_t>(head.number));
    for (; head.number > 0; --head.number) {
      if ((has_keys && !key()) || !value(levels)) return false;
    }
    writer_.end_container(has_keys);
    return true;
  }

  [[gnu::always_inline]] bool key() {
    ItemHead head;
    std::string_view name;
    return read(head) && head.type == Type::text && take(head.number, name) && writer_.key(name);
  }

  [[gnu::always_inline]] bool read(ItemHead& head) {
    at_ = read_head(Format::kMarkers, at_, end_, head);
    return at_ != nullptr;
  }

  bool take(std::uint64_t size, std::string_view& bytes) {
    if (size > static_cast<std::size_t>(end_ - at_)) return false;
    bytes = {at_, size};
    at_ += size;
    return true;
  }

  const char* at_;
  const char* end_;
  Writer& writer_;
};

}  // namespace spillway::wamp
