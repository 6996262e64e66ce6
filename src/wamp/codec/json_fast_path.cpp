// The JSON fast path. It validates and splits the most common messages in one pass: compact, ASCII,
// and without escapes or exponents. For those, simdjson costs more than all the rest of routing.
#include <bit>

#include "base/simd.hpp"
#include "wamp/codec/readers.hpp"

namespace spillway::wamp {
namespace {

// Any integer this long fits 64 bits.
constexpr std::ptrdiff_t kMaxFastPathDigits = 18;

// Each method takes a pointer to the start of an item and returns the pointer after it, or null if
// the text is unsupported. None passes the message's last bracket, so every pointer can be
// dereferenced.
class FastJsonScanner {
 public:
  // The message must end in a bracket.
  explicit FastJsonScanner(std::string_view message)
      : first_(message.data()), last_(&message.back()) {}

  bool message(Envelope& envelope) const {
    const std::size_t levels = envelope.max_nesting - 1;
    const char* at = first_;
    for (Element& next : envelope.elements) {
      at = element(at + 1, next, levels);
      if (at == nullptr) return false;
      if (*at == ',') continue;
      if (at != last_) return false;
      envelope.size = static_cast<std::size_t>(&next - envelope.elements.data()) + 1;
      return true;
    }
    return false;
  }

 private:
  const char* element(const char* start, Element& element, std::size_t levels) const {
    const char* end = nullptr;
    if (*start == '"') {
      end = text(start);
      if (end == nullptr) return nullptr;
      element.kind = Element::Kind::text;
      element.text = {start + 1, end - 1};
    } else if (*start == '[' || *start == '{') {
      element.kind = *start == '[' ? Element::Kind::list : Element::Kind::dictionary;
      end = container(start, levels);
      if (end == nullptr) return nullptr;
      element.empty = end - start == 2;
    } else {
      std::uint64_t id = 0;
      end = integer(start, id);
      if (end == nullptr || id > kMaxId) return nullptr;
      element.kind = Element::Kind::id;
      element.id = id;
    }
    element.bytes = {start, end};
    return end;
  }

  // Inlined into message() and into nested(), so that only a second level of nesting costs a call.
  [[gnu::always_inline]] const char* container(const char* at, std::size_t levels) const {
    if (levels == 0) return nullptr;
    const bool has_keys = *at == '{';
    const char closing = has_keys ? '}' : ']';
    if (at[1] == closing) {
      ++at;
    } else {
      do {
        at = has_keys ? key(at + 1) : at + 1;
        if (at != nullptr) at = *at == '"' ? text(at) : nested(at, levels - 1);
        if (at == nullptr) return nullptr;
      } while (*at == ',');
    }
    return *at == closing && at != last_ ? at + 1 : nullptr;
  }

  const char* key(const char* at) const {
    at = *at == '"' ? text(at) : nullptr;
    return at != nullptr && *at == ':' ? at + 1 : nullptr;
  }

  // Any value but text.
  const char* nested(const char* at, std::size_t levels) const {
    if (*at == '[' || *at == '{') return container(at, levels);
    if (*at > '9') return word(at);
    std::uint64_t ignored = 0;
    at = integer(*at == '-' ? at + 1 : at, ignored);
    return at != nullptr && *at == '.' ? digits(at + 1, ignored) : at;
  }

  const char* word(const char* at) const {
    const std::string_view expected = *at == 't' ? "true" : *at == 'f' ? "false" : "null";
    return std::string_view(at, last_).starts_with(expected) ? at + expected.size() : nullptr;
  }

  static const char* integer(const char* at, std::uint64_t& number) {
    return *at == '0' ? at + 1 : digits(at, number);
  }

  static const char* digits(const char* start, std::uint64_t& number) {
    const char* at = start;
    for (unsigned digit = 0; (digit = static_cast<unsigned>(*at - '0')) <= 9; ++at) {
      number = 10 * number + digit;
    }
    return at != start && at - start <= kMaxFastPathDigits ? at : nullptr;
  }

  [[gnu::always_inline]] const char* text(const char* at) const {
    constexpr auto kStep = static_cast<std::ptrdiff_t>(kVec16Size);
    if (last_ - first_ < kStep) return nullptr;
    const char* const last_step = last_ - kStep;
    unsigned stops = 0;
    for (++at; last_step - at > kStep; at += 2 * kStep) {
      const Vec16 first = ordinary_bytes(at);
      const Vec16 second = ordinary_bytes(at + kStep);
      if (stops_among(first & second) == 0) continue;
      stops = stops_among(first) | stops_among(second) << kVec16Size;
      break;
    }
    if (stops == 0 && at < last_step) {
      stops = stops_in(at);
      if (stops == 0) at += kStep;
    }
    if (stops == 0) stops = stops_in(last_step) >> (at - last_step);
    if (stops == 0) return nullptr;
    at += std::countr_zero(stops);
    return *at == '"' ? at + 1 : nullptr;
  }

  // Sets each lane unless it holds a quote, a backslash, a control character or a non-ASCII byte.
  static Vec16 ordinary_bytes(const char* bytes) {
    const Vec16 chunk = load_vec16(bytes);
    // Flipping this bit puts the quote just above the controls, and the space above that.
    return ((chunk ^ 2) > ' ') ^ (chunk == '\\');
  }
  static unsigned stops_among(Vec16 plain) { return high_bits(plain) ^ 0xffffU; }
  static unsigned stops_in(const char* bytes) { return stops_among(ordinary_bytes(bytes)); }

  const char* first_;
  const char* last_;
};

}  // namespace

bool split_json_fast(std::string_view message, Envelope& envelope) {
  return message.starts_with('[') && message.ends_with(']') &&
         FastJsonScanner(message).message(envelope);
}

}  // namespace spillway::wamp
