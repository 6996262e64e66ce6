// The MessagePack reader. msgpack-c's is unsuitable: its public parse() allocates on every call.
#include <bit>
#include <optional>
#include <type_traits>

#include "wamp/codec/item_head.hpp"
#include "wamp/codec/key_writer.hpp"
#include "wamp/codec/null_handler.hpp"
#include "wamp/codec/readers.hpp"

namespace spillway::wamp {
namespace {

// How JavaScript libraries encode `undefined` and an invalid Date, including the type byte.
constexpr std::string_view kUndefined{"\0\0", 2};
constexpr std::string_view kInvalidDate = "\xff\xff";

// PHP marks a dictionary with a first key of nil. An object has its class there, and the second
// mention of an object or of a reference is {nil: 4 or 2, 0: the place of the first}.
constexpr std::string_view kPhpPlainClass = "stdClass";

std::optional<Timestamp> timestamp_in(std::string_view extension) {
  using boost::endian::load_big_u32;
  if (!extension.starts_with('\xff')) return std::nullopt;
  const auto* data = reinterpret_cast<const unsigned char*>(extension.data() + 1);
  switch (extension.size() - 1) {
    case 4:
      return timestamp_from(load_big_u32(data), 0);
    case 8:  // 30 bits of nanoseconds, and 34 of seconds
      return timestamp_from(boost::endian::load_big_s64(data) & 0x3'ffff'ffff,
                            load_big_u32(data) >> 2);
    case 12:
      return timestamp_from(boost::endian::load_big_s64(data + 4), load_big_u32(data));
    default:
      return std::nullopt;
  }
}

// A method that returns false has either set fault(), or been stopped by the handler.
class MsgpackReader {
 public:
  using Head = ItemHead;
  using Type = Head::Type;

  explicit MsgpackReader(std::string_view bytes) : at_(bytes.data()), end_(at_ + bytes.size()) {}

  ParseError fault() const { return fault_; }
  std::string_view rest() const { return {at_, end_}; }

  bool read(Head& head) {
    const char* next = read_head(kMsgpackMarkers, at_, end_, head);
    if (next == nullptr) return fail(ParseError::truncated);
    at_ = next;
    return true;
  }

  // Inlined, so that only a list or a dictionary costs a call.
  template <class S>
  [[gnu::always_inline]] bool read_value(S& handler) {
    Head head;
    if (!read(head)) return false;
    std::string_view content;
    switch (head.type) {
      case Type::null:
        return handler.null();
      case Type::boolean:
        return handler.boolean(head.number != 0);
      case Type::unsigned_integer:
        return handler.unsigned_integer(head.number);
      case Type::signed_integer:
        return write_integer(handler, msgpack_signed_value(head));
      case Type::floating_point:
        return handler.floating_point(float_value(head));
      case Type::text:
        return take(head.number, content) && handler.text(content);
      case Type::binary:
        return take(head.number, content) && handler.binary(content);
      case Type::extension:
        return take(1 + head.number, content) && emit_extension(content, handler);
      case Type::list:
        return handler.begin_list() && read_items(head, handler) && handler.end_list();
      case Type::dictionary:
        return handler.begin_dictionary() && read_items(head, handler) && handler.end_dictionary();
      default:
        return fail(ParseError::malformed);
    }
  }

  // Skips the next value, which must be valid, and returns its bytes.
  std::string_view skip_value() {
    const char* start = at_;
    NullHandler handler;
    read_value(handler);
    return {start, at_};
  }

  // Skips a dictionary's first entry if it only marks a plain PHP object.
  void skip_php_class(Head& dictionary) {
    if (dictionary.number == 0 || !rest().starts_with('\xc0')) return;
    MsgpackReader ahead(rest().substr(1));
    if (std::string_view name; !ahead.read_text(name) || name != kPhpPlainClass) return;
    at_ = ahead.at_;
    --dictionary.number;
  }

 private:
  static double float_value(const Head& head) {
    if (head.width == sizeof(double)) return std::bit_cast<double>(head.number);
    return std::bit_cast<float>(static_cast<std::uint32_t>(head.number));
  }

  static bool emit_extension(std::string_view extension, ValueHandler& handler) {
    if (extension == kUndefined || extension == kInvalidDate) return handler.null();
    const auto time = timestamp_in(extension);
    return time ? handler.timestamp(*time) : handler.extension();
  }

  template <class S>
  bool read_items(Head container, S& handler) {
    if (++depth_ > kMaxDepth) return fail(ParseError::too_deep);
    const bool has_keys = container.type == Type::dictionary;
    // Validating and skipping see PHP's marks as they are.
    if (std::is_same_v<S, ValueHandler> && has_keys) {
      if (is_php_reference(container) && !handler.extension()) return false;
      skip_php_class(container);
    }
    for (; container.number > 0; --container.number) {
      if ((has_keys && !read_key(handler)) || !read_value(handler)) return false;
    }
    --depth_;
    return true;
  }

  template <class S>
  bool read_key(S& handler) {
    if (std::string_view name; read_text(name)) return handler.key(name);
    if (handler.non_string_key()) return read_value(handler);
    KeyWriter key(handler);
    return read_value<ValueHandler>(key);
  }

  // Consumes nothing unless the next value is complete text.
  bool read_text(std::string_view& text) {
    MsgpackReader ahead(rest());
    Head head;
    if (!ahead.read(head) || head.type != Type::text || !ahead.take(head.number, text))
      return false;
    at_ = ahead.at_;
    return true;
  }

  bool is_php_reference(const Head& dictionary) const {
    if (dictionary.number != 2 || !rest().starts_with('\xc0')) return false;
    MsgpackReader ahead(rest().substr(1));
    Head mark;
    Head key;
    return ahead.read(mark) && mark.type == Type::unsigned_integer &&
           (mark.number == 2 || mark.number == 4) && ahead.read(key) &&
           key.type == Type::unsigned_integer && key.number == 0;
  }

  bool take(std::uint64_t size, std::string_view& bytes) {
    if (size > rest().size()) return fail(ParseError::truncated);
    bytes = {at_, size};
    at_ += size;
    return true;
  }

  bool fail(ParseError fault) {
    fault_ = fault;
    return false;
  }

  const char* at_;
  const char* end_;
  std::size_t depth_ = 0;
  ParseError fault_ = ParseError::refused;
};

}  // namespace

ParseError split_msgpack(std::string_view message, Envelope& envelope) {
  MsgpackReader reader{message};
  ItemHead list;
  const bool has_head = reader.read(list);
  if (list.type != ItemHead::Type::list) return ParseError::not_a_list;
  if (!has_head) return reader.fault();
  if (list.number > Envelope::kMaxElements) return ParseError::too_many_elements;

  envelope.last_to_rewrite.reset();
  for (; envelope.size < list.number; ++envelope.size) {
    const char* start = reader.rest().data();
    ElementValidator validator{envelope, message};
    if (!reader.read_value(validator)) return validator.resolve_error(reader.fault());
    envelope.elements[envelope.size].bytes = {start, reader.rest().data()};
  }
  return reader.rest().empty() ? envelope.result() : ParseError::trailing_bytes;
}

ParseError read_msgpack(std::string_view bytes, ValueHandler& handler) {
  MsgpackReader reader{bytes};
  return reader.read_value(handler) ? ParseError::none : reader.fault();
}

bool for_each_msgpack_item(std::string_view container, const ItemVisitor& visit) {
  MsgpackReader reader{container};
  ItemHead head;
  if (!reader.read(head)) return false;
  const bool has_keys = head.type == ItemHead::Type::dictionary;
  if (has_keys) reader.skip_php_class(head);
  for (; head.number > 0; --head.number) {
    const std::string_view key = has_keys ? reader.skip_value() : "";
    if (!visit(key, reader.skip_value())) return false;
  }
  return true;
}

}  // namespace spillway::wamp
