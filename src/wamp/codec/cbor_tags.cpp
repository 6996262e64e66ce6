#include "wamp/codec/cbor_tags.hpp"

#include <algorithm>
#include <string>

#include "base/text.hpp"
#include "wamp/codec/text_forms.hpp"
#include "wamp/codec/timestamp.hpp"

namespace spillway::wamp::cbor {
namespace {

// From IANA's registry of CBOR tags.
enum Tag : std::uint64_t {
  epoch_time = 1,
  decimal_fraction = 4,
  rational = 30,
  uri = 32,
  regular_expression = 35,
  mime_message = 36,
  uuid = 37,
  ipv4 = 52,
  ipv6 = 54,
  epoch_days = 100,
  network_address = 260,
  network_prefix = 261,
  full_date = 1004,
};

using OptionalText = std::optional<std::string>;

// Each method returns nullopt if the next value is of another kind.
class ContentReader {
 public:
  explicit ContentReader(std::string_view bytes) : parser_(bytes) {}

  std::string_view rest() const { return parser_.rest(); }

  std::optional<bool> emit(std::uint64_t tag, ValueHandler& handler) {
    if (tag == epoch_time) return emit_epoch_time(handler);
    if (is_typed_array(tag)) return emit_typed_array(tag, handler);
    std::string_view content;
    if (tag == kDateTimeTag || tag == uri || tag == regular_expression || tag == mime_message ||
        tag == full_date) {
      if (!read(Major::text, content)) return std::nullopt;
      const auto time = tag == kDateTimeTag ? parse_rfc3339(content) : std::nullopt;
      return time ? handler.timestamp(*time) : handler.text(content);
    }
    if (const OptionalText text = text_of(tag)) return handler.text(*text);
    return std::nullopt;
  }

 private:
  OptionalText text_of(std::uint64_t tag) {
    std::string_view bytes;
    switch (tag) {
      case decimal_fraction:
        return read_decimal();
      case rational:
        return read_rational();
      case epoch_days:
        return read_days();
      case uuid:
        return read(Major::bytes, bytes) ? uuid_text(bytes) : std::nullopt;
      case network_address:
        return read_address();
      case network_prefix:
        return begins(Major::dictionary, 1) ? read_address_and_length() : std::nullopt;
      case ipv4:
      case ipv6:
        return read_rfc9164(tag == ipv4 ? 4 : 16);
      default:
        return std::nullopt;
    }
  }

  // Returns the next head without consuming it.
  Head peek() const {
    Head head;
    return Parser(rest()).read_head(head) ? head : Head{.major = Major::simple};
  }

  bool begins(Major container, std::uint64_t size) {
    Head head;
    return parser_.read_head(head) && head.major == container && head.argument == size;
  }

  bool read(Major string, std::string_view& content) {
    Head head;
    return parser_.read_head(head) && head.major == string && parser_.read_string(head, content);
  }

  OptionalText read_digits() {
    Head head;
    if (!parser_.read_head(head)) return std::nullopt;
    if (head.major == Major::unsigned_integer) return std::to_string(head.argument);
    if (head.major == Major::negative) return negative_digits(head.argument);
    std::string_view magnitude;
    if (!head.is_bignum() || !parser_.read_magnitude(magnitude)) return std::nullopt;
    return to_decimal({head.argument == kNegativeBignumTag, std::string(magnitude)});
  }

  template <class Integer>
  std::optional<Integer> read_integer() {
    return parse_number<Integer>(read_digits().value_or(""));
  }

  OptionalText read_decimal() {
    if (!begins(Major::list, 2)) return std::nullopt;
    const auto exponent = read_integer<std::int32_t>();
    const OptionalText digits = read_digits();
    if (!exponent || !digits) return std::nullopt;
    return decimal_text(*digits, *exponent);
  }

  OptionalText read_rational() {
    if (!begins(Major::list, 2)) return std::nullopt;
    const OptionalText numerator = read_digits();
    const OptionalText denominator = read_digits();
    if (!numerator || !denominator) return std::nullopt;
    return *denominator == "1" ? *numerator : *numerator + '/' + *denominator;
  }

  OptionalText read_days() {
    const auto days = read_integer<std::int32_t>();
    const auto time = days ? timestamp_from(std::int64_t{*days} * 86'400, 0) : std::nullopt;
    if (!time) return std::nullopt;
    const std::string text = to_iso8601(*time);
    return text.substr(0, text.find('T'));
  }

  OptionalText read_address() {
    std::string_view bytes;
    return read(Major::bytes, bytes) ? ip_address_text(bytes) : std::nullopt;
  }

  static OptionalText with_length(const OptionalText& address, std::optional<std::uint8_t> length) {
    if (!address || !length) return std::nullopt;
    return *address + '/' + std::to_string(*length);
  }

  OptionalText read_address_and_length() {
    const OptionalText address = read_address();
    return with_length(address, read_integer<std::uint8_t>());
  }

  // An address, an interface as [address, length], or a network as [length, leading bytes].
  OptionalText read_rfc9164(std::size_t address_size) {
    if (peek().major == Major::bytes) return read_address();
    if (!begins(Major::list, 2)) return std::nullopt;
    if (peek().major == Major::bytes) return read_address_and_length();
    const auto length = read_integer<std::uint8_t>();
    std::string_view leading;
    if (!read(Major::bytes, leading) || leading.size() > address_size) return std::nullopt;
    std::string address(leading);
    address.resize(address_size);
    return with_length(ip_address_text(address), length);
  }

  std::optional<bool> emit_epoch_time(ValueHandler& handler) {
    std::optional<Timestamp> time;
    if (Head head = peek(); head.is_float()) {
      parser_.read_head(head);
      // JavaScript's invalid Date, which its JSON encoder writes as null.
      if (std::isnan(head.as_float())) return handler.null();
      time = timestamp_from(head.as_float());
    } else if (const auto seconds = read_integer<std::int64_t>()) {
      time = timestamp_from(*seconds, 0);
    }
    if (!time) return std::nullopt;
    return handler.timestamp(*time);
  }

  // The tag's low bits say: float, signed, little-endian, and two for the size.
  std::optional<bool> emit_typed_array(std::uint64_t tag, ValueHandler& handler) {
    const bool is_float = (tag & 16) != 0;
    const bool is_signed = (tag & 8) != 0;
    const std::size_t size = std::size_t{is_float ? 2U : 1U} << (tag & 3);
    const std::size_t unused_bits = 64 - 8 * size;
    std::string_view bytes;
    if (!read(Major::bytes, bytes) || bytes.size() % size != 0) return std::nullopt;

    bool taken = handler.begin_list();
    for (; taken && !bytes.empty(); bytes.remove_prefix(size)) {
      std::string item(bytes.substr(0, size));
      if ((tag & 4) != 0) std::reverse(item.begin(), item.end());
      const std::uint64_t bits = read_big_endian(item);
      if (is_float) {
        taken = handler.floating_point(to_double(bits, size));
      } else if (is_signed) {
        taken =
            write_integer(handler, static_cast<std::int64_t>(bits << unused_bits) >> unused_bits);
      } else {
        taken = handler.unsigned_integer(bits);
      }
    }
    return taken && handler.end_list();
  }

  Parser parser_;
};

}  // namespace

std::optional<bool> read_tagged(std::uint64_t tag, Parser& parser, ValueHandler& handler) {
  ContentReader content(parser.rest());
  const std::optional<bool> result = content.emit(tag, handler);
  if (result) parser.continue_at(content.rest());
  return result;
}

}  // namespace spillway::wamp::cbor
