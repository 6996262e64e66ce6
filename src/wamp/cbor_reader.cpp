// Reads CBOR. nlohmann's reader will not do: it refuses `undefined`, which JavaScript clients send,
// drops the meaning of tags, and does not tell where a value ends.
#include <bit>
#include <cmath>
#include <limits>
#include <string>
#include <type_traits>

#include "wamp/cbor.hpp"
#include "wamp/readers.hpp"

namespace spillway::wamp {
namespace {

using cbor::Major;

// Conversion to decimal is quadratic, and no JSON reader here takes more than a double's range.
constexpr std::size_t kMaxBignumBytes = 127;

// Tags that add nothing to their content: Uint8Array, JavaScript's Map, and "this is CBOR".
constexpr bool is_transparent(std::uint64_t tag) { return tag == 64 || tag == 259 || tag == 55799; }

double from_half(std::uint64_t bits) {
  const auto exponent = static_cast<int>(bits >> 10 & 0x1f);
  const auto fraction = static_cast<double>(bits & 0x3ff);
  double size =
      exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(fraction + 1024, exponent - 25);
  if (exponent == 0x1f) size = fraction == 0 ? HUGE_VAL : std::numeric_limits<double>::quiet_NaN();
  return (bits & 0x8000) != 0 ? -size : size;
}

struct Head {
  Major major{};
  unsigned info = 0;
  std::uint64_t argument = 0;
  const char* start = nullptr;

  bool indefinite() const { return info == cbor::kIndefinite; }
};

// A method that returns false has either set the fault, or been refused by the sink.
class CborReader {
 public:
  explicit CborReader(std::string_view bytes) : rest_(bytes) {}

  Fault fault() const { return fault_; }
  std::string_view rest() const { return rest_; }

  bool read_head(Head& head) {
    do {
      if (!read_any_head(head)) return false;
    } while (head.major == Major::tag && is_transparent(head.argument));
    return true;
  }

  // Whether the list, dictionary or chunked string that `head` began has another item.
  bool has_next(Head& head) {
    if (!head.indefinite()) return head.argument-- != 0;
    if (!rest_.starts_with(cbor::first_byte(Major::simple, cbor::kIndefinite))) return true;
    rest_.remove_prefix(1);
    return false;
  }

  template <class S>
  bool read_value(Head head, S& sink) {
    while (head.major == Major::tag) {
      const std::uint64_t tag = head.argument;
      if (!read_head(head)) return false;
      if (tag == cbor::kPositiveBignumTag || tag == cbor::kNegativeBignumTag) {
        return read_bignum(head, tag == cbor::kNegativeBignumTag, sink);
      }
      if (!sink.extension()) return false;
    }
    std::string_view content;
    switch (head.major) {
      case Major::natural:
        return sink.natural(head.argument);
      case Major::negative:
        return emit_negative(head.argument, sink);
      case Major::bytes:
        return read_string(head, content) && sink.binary(content);
      case Major::text:
        return read_string(head, content) && sink.text(content);
      case Major::list:
        return read_list(head, sink);
      case Major::dictionary:
        return read_dictionary(head, sink);
      default:
        return emit_simple(head, sink);
    }
  }

 private:
  bool fail(Fault fault) {
    fault_ = fault;
    return false;
  }

  bool take(std::uint64_t size, std::string_view& bytes) {
    if (size > rest_.size()) return fail(Fault::truncated);
    bytes = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return true;
  }

  static std::uint64_t big_endian(std::string_view bytes) {
    std::uint64_t value = 0;
    for (const char byte : bytes) value = value << 8 | static_cast<unsigned char>(byte);
    return value;
  }

  bool read_any_head(Head& head) {
    std::string_view bytes;
    if (!take(1, bytes)) return false;
    const unsigned first = static_cast<unsigned char>(bytes.front());
    head = {static_cast<Major>(first >> 5), first & 0x1f, first & 0x1f, bytes.data()};
    if (head.info < cbor::kOneByte) return true;
    if (head.info > cbor::kEightBytes) {
      const bool has_length = head.major >= Major::bytes && head.major <= Major::dictionary;
      return (head.indefinite() && has_length) || fail(Fault::malformed);
    }
    if (!take(1U << (head.info - cbor::kOneByte), bytes)) return false;
    head.argument = big_endian(bytes);
    return true;
  }

  bool read_string(Head head, std::string_view& content) {
    if (!head.indefinite()) return take(head.argument, content);
    joined_.clear();
    for (Head chunk; has_next(head); joined_ += content) {
      if (!read_any_head(chunk)) return false;
      if (chunk.major != head.major || chunk.indefinite()) return fail(Fault::malformed);
      if (!take(chunk.argument, content)) return false;
      if (head.major == Major::text && !is_utf8(content)) return fail(Fault::bad_text);
    }
    content = joined_;
    return true;
  }

  template <class S>
  bool read_list(Head head, S& sink) {
    if (!sink.begin_list()) return false;
    for (Head item; has_next(head);) {
      if (!read_head(item) || !read_value(item, sink)) return false;
    }
    return sink.end_list();
  }

  template <class S>
  bool read_dictionary(Head head, S& sink) {
    if (!sink.begin_dictionary()) return false;
    for (Head item; has_next(head);) {
      if (!read_head(item)) return false;
      std::string_view name;
      const bool has_key = item.major == Major::text ? read_string(item, name) && sink.key(name)
                                                     : sink.foreign_key() && read_value(item, sink);
      if (!has_key || !read_head(item) || !read_value(item, sink)) return false;
    }
    return sink.end_dictionary();
  }

  template <class S>
  bool read_bignum(Head head, bool negative, S& sink) {
    if (head.major != Major::bytes) return fail(Fault::malformed);
    std::string_view magnitude;
    if (!read_string(head, magnitude)) return false;
    while (magnitude.starts_with('\0')) magnitude.remove_prefix(1);
    if (magnitude.size() <= sizeof(std::uint64_t)) {
      const std::uint64_t value = big_endian(magnitude);
      return negative ? emit_negative(value, sink) : sink.natural(value);
    }
    if (!kWantsDigits<S> || magnitude.size() > kMaxBignumBytes) return sink.extension();
    return sink.big_integer(to_decimal({negative, std::string{magnitude}}));
  }

  // Emits -1 - `argument`.
  template <class S>
  static bool emit_negative(std::uint64_t argument, S& sink) {
    if (argument >> 63 == 0) return sink.negative(-1 - static_cast<std::int64_t>(argument));
    if (!kWantsDigits<S>) return sink.extension();
    Bignum number{.negative = true};
    for (int shift = 56; shift >= 0; shift -= 8) {
      number.magnitude.push_back(static_cast<char>(argument >> shift));
    }
    return sink.big_integer(to_decimal(number));
  }

  template <class S>
  bool emit_simple(const Head& head, S& sink) {
    switch (head.info) {
      case cbor::kFalse:
      case cbor::kTrue:
        return sink.boolean(head.info == cbor::kTrue);
      case cbor::kNull:
      case cbor::kUndefined:
        return sink.null();
      case cbor::kOneByte:
        return head.argument < 32 ? fail(Fault::malformed) : sink.extension();
      case cbor::kTwoBytes:
        return sink.real(from_half(head.argument));
      case cbor::kFourBytes:
        return sink.real(std::bit_cast<float>(static_cast<std::uint32_t>(head.argument)));
      case cbor::kEightBytes:
        return sink.real(std::bit_cast<double>(head.argument));
      default:
        return sink.extension();
    }
  }

  // Validation does not pay for a conversion to decimal.
  template <class S>
  static constexpr bool kWantsDigits = !std::is_same_v<S, ElementProbe>;

  std::string_view rest_;
  std::string joined_;
  Fault fault_ = Fault::refused;
};

}  // namespace

Fault split_cbor(std::string_view message, Envelope& envelope) {
  CborReader reader{message};
  Head list;
  if (!reader.read_head(list) || list.major != Major::list) return Fault::not_a_list;
  if (!list.indefinite() && list.argument > Envelope::kMaxElements) return Fault::too_many_elements;
  for (Head head; reader.has_next(list); ++envelope.size) {
    if (envelope.size == Envelope::kMaxElements) return Fault::too_many_elements;
    ElementProbe probe{envelope, message};
    if (!reader.read_head(head) || !reader.read_value(head, probe)) {
      return probe.explain(reader.fault());
    }
    envelope.elements[envelope.size].bytes = {head.start, reader.rest().data()};
  }
  return reader.rest().empty() ? Fault::none : Fault::trailing_bytes;
}

Fault read_cbor(std::string_view bytes, Sink& sink) {
  CborReader reader{bytes};
  Head head;
  return reader.read_head(head) && reader.read_value(head, sink) ? Fault::none : reader.fault();
}

}  // namespace spillway::wamp
