// The CBOR reader. nlohmann's is unsuitable: it rejects `undefined`, which JavaScript clients send,
// drops the meaning of tags, and does not report where a value ends.
#include <string>
#include <type_traits>

#include "wamp/codec/cbor_parser.hpp"
#include "wamp/codec/cbor_tags.hpp"
#include "wamp/codec/key_writer.hpp"
#include "wamp/codec/null_handler.hpp"
#include "wamp/codec/readers.hpp"

namespace spillway::wamp {
namespace {

using cbor::Head;
using cbor::Major;

// cbor-x writes an Error or a RegExp as a list under this tag, and msgpackr as a bare list.
constexpr std::uint64_t kGenericObjectTag = 27;

// A method that returns false has either set fault(), or been stopped by the handler.
class CborReader : public cbor::Parser {
 public:
  using Parser::Parser;

  template <class S>
  bool read_value(Head head, S& handler) {
    while (head.major == Major::tag) {
      const std::uint64_t tag = head.argument;
      if (head.is_bignum()) return read_bignum(tag == cbor::kNegativeBignumTag, handler);
      if constexpr (kConverts<S>) {
        if (const auto result = cbor::read_tagged(tag, *this, handler)) return *result;
        if (tag != kGenericObjectTag && !handler.extension()) return false;
      } else {
        if (!handler.extension()) return false;
        // Other serializers get a list, so it counts as a level of nesting.
        if (cbor::is_typed_array(tag) && !(handler.begin_list() && handler.end_list()))
          return false;
      }
      if (!read_head(head)) return false;
    }
    std::string_view content;
    switch (head.major) {
      case Major::unsigned_integer:
        return handler.unsigned_integer(head.argument);
      case Major::negative:
        return emit_negative(head.argument, handler);
      case Major::bytes:
        return read_string(head, content) && handler.binary(content);
      case Major::text:
        return read_string(head, content) && handler.text(content);
      case Major::list:
        return read_list(head, handler);
      case Major::dictionary:
        return read_dictionary(head, handler);
      default:
        return emit_simple(head, handler);
    }
  }

  // Skips the next value, which must be valid, and returns its bytes with its tags.
  std::string_view skip_value() {
    const char* start = rest().data();
    NullHandler handler;
    if (Head head; read_head(head)) read_value(head, handler);
    return {start, rest().data()};
  }

 private:
  // Conversions are skipped when only validating or skipping.
  template <class S>
  static constexpr bool kConverts = std::is_same_v<S, ValueHandler>;

  template <class S>
  bool read_list(Head head, S& handler) {
    if (!handler.begin_list()) return false;
    for (Head item; has_next(head);) {
      if (!read_head(item) || !read_value(item, handler)) return false;
    }
    return handler.end_list();
  }

  template <class S>
  bool read_dictionary(Head head, S& handler) {
    if (!handler.begin_dictionary()) return false;
    for (Head item; has_next(head);) {
      if (!read_head(item)) return false;
      std::string_view name;
      const bool has_key = item.major == Major::text ? read_string(item, name) && handler.key(name)
                                                     : read_non_string_key(item, handler);
      if (!has_key || !read_head(item) || !read_value(item, handler)) return false;
    }
    return handler.end_dictionary();
  }

  template <class S>
  bool read_non_string_key(Head head, S& handler) {
    if (handler.non_string_key()) return read_value(head, handler);
    KeyWriter key(handler);
    return read_value<ValueHandler>(head, key);
  }

  template <class S>
  bool read_bignum(bool negative, S& handler) {
    std::string_view magnitude;
    if (!read_magnitude(magnitude)) return false;
    if (magnitude.size() <= sizeof(std::uint64_t)) {
      const std::uint64_t value = read_big_endian(magnitude);
      return negative ? emit_negative(value, handler) : handler.unsigned_integer(value);
    }
    if (!kConverts<S>) return handler.extension();
    const auto digits = to_decimal({negative, std::string{magnitude}});
    return digits ? handler.big_integer(*digits) : handler.extension();
  }

  // Emits -1 - `argument`.
  template <class S>
  static bool emit_negative(std::uint64_t argument, S& handler) {
    if (argument >> 63 == 0)
      return handler.negative_integer(-1 - static_cast<std::int64_t>(argument));
    return kConverts<S> ? handler.big_integer(cbor::negative_digits(argument))
                        : handler.extension();
  }

  template <class S>
  bool emit_simple(const Head& head, S& handler) {
    switch (head.info) {
      case cbor::kFalse:
      case cbor::kTrue:
        return handler.boolean(head.info == cbor::kTrue);
      case cbor::kNull:
      case cbor::kUndefined:
        return handler.null();
      case cbor::kOneByte:
        return head.argument < 32 ? fail(ParseError::malformed) : handler.extension();
      default:
        return head.is_float() ? handler.floating_point(head.as_float()) : handler.extension();
    }
  }
};

}  // namespace

ParseError split_cbor(std::string_view message, Envelope& envelope) {
  CborReader reader{message};
  Head list;
  if (!reader.read_head(list) || list.major != Major::list) return ParseError::not_a_list;
  if (!list.indefinite() && list.argument > Envelope::kMaxElements)
    return ParseError::too_many_elements;
  envelope.last_to_rewrite.reset();
  for (Head head; reader.has_next(list); ++envelope.size) {
    if (envelope.size == Envelope::kMaxElements) return ParseError::too_many_elements;
    ElementValidator validator{envelope, message};
    if (!reader.read_head(head) || !reader.read_value(head, validator)) {
      return validator.resolve_error(reader.fault());
    }
    envelope.elements[envelope.size].bytes = {head.start, reader.rest().data()};
  }
  return reader.rest().empty() ? envelope.result() : ParseError::trailing_bytes;
}

ParseError read_cbor(std::string_view bytes, ValueHandler& handler) {
  CborReader reader{bytes};
  Head head;
  return reader.read_head(head) && reader.read_value(head, handler) ? ParseError::none
                                                                    : reader.fault();
}

bool for_each_cbor_item(std::string_view container, const ItemVisitor& visit) {
  CborReader reader{container};
  Head head;
  if (!reader.read_head(head)) return false;
  while (reader.has_next(head)) {
    const std::string_view key = head.major == Major::dictionary ? reader.skip_value() : "";
    if (!visit(key, reader.skip_value())) return false;
  }
  return true;
}

}  // namespace spillway::wamp
