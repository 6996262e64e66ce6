// Checks and splits the commonest JSON messages in one pass: short, compact, ASCII, and without
// escapes or exponents. For those, starting simdjson costs more than all the rest of routing.
#include <bit>
#include <cstring>

#include "wamp/readers.hpp"

namespace spillway::wamp {
namespace {

constexpr std::size_t kLongestPlain = 1024;
// Any integer this long fits 64 bits.
constexpr std::ptrdiff_t kMostPlainDigits = 18;

// Each method consumes what it names, and returns false where the text is anything else.
class PlainScanner {
 public:
  explicit PlainScanner(std::string_view text) : at_(text.data()), end_(at_ + text.size()) {}

  bool message(Envelope& envelope) {
    if (!take('[')) return false;
    do {
      if (envelope.size == Envelope::kMaxElements) return false;
      if (!element(envelope.elements[envelope.size++], envelope.max_nesting - 1)) return false;
    } while (take(','));
    return take(']') && at_ == end_;
  }

 private:
  char peek() const { return at_ == end_ ? '\0' : *at_; }

  bool take(char expected) {
    if (peek() != expected) return false;
    ++at_;
    return true;
  }

  bool word(std::string_view expected) {
    if (!std::string_view(at_, end_).starts_with(expected)) return false;
    at_ += expected.size();
    return true;
  }

  bool element(Element& element, std::size_t levels) {
    const char* const start = at_;
    const char first = peek();
    if (first == '"') {
      if (!text()) return false;
      element.kind = Element::Kind::text;
      element.text = {start + 1, at_ - 1};
    } else if (first == '[' || first == '{') {
      if (!container(levels)) return false;
      element.kind = first == '[' ? Element::Kind::list : Element::Kind::dictionary;
      element.empty = at_ - start == 2;
    } else {
      if (!integer(element.count) || element.count > kMaxId) return false;
      element.kind = Element::Kind::count;
    }
    element.bytes = {start, at_};
    return true;
  }

  bool value(std::size_t levels) {
    const char first = peek();
    if (first == '"') return text();
    if (first == '[' || first == '{') return container(levels);
    if (first > '9') return word("true") || word("false") || word("null");
    std::uint64_t ignored = 0;
    take('-');
    return integer(ignored) && (!take('.') || digits(ignored));
  }

  bool container(std::size_t levels) {
    if (levels == 0) return false;
    const bool has_keys = *at_++ == '{';
    const char closing = has_keys ? '}' : ']';
    if (take(closing)) return true;
    do {
      if (has_keys && !(text() && take(':'))) return false;
      if (!value(levels - 1)) return false;
    } while (take(','));
    return take(closing);
  }

  bool digits(std::uint64_t& number) {
    const char* const start = at_;
    for (number = 0; peek() >= '0' && peek() <= '9'; ++at_) {
      number = 10 * number + static_cast<std::uint64_t>(*at_ - '0');
    }
    return at_ != start && at_ - start <= kMostPlainDigits;
  }

  bool integer(std::uint64_t& number) {
    number = 0;
    return take('0') || digits(number);
  }

  bool text() {
    if (!take('"')) return false;
    // Eight bytes at a time, up to the first that is a quote, a backslash, a control or not ASCII.
    constexpr std::uint64_t kOnes = 0x0101010101010101;
    while (std::endian::native == std::endian::little && end_ - at_ >= 8) {
      std::uint64_t bytes = 0;
      std::memcpy(&bytes, at_, sizeof bytes);
      const std::uint64_t special =
          (bytes | (bytes - kOnes * ' ') | ((bytes ^ kOnes * '"') - kOnes) |
           ((bytes ^ kOnes * '\\') - kOnes)) &
          kOnes * 0x80;
      if (special != 0) {
        at_ += std::countr_zero(special) / 8;
        return take('"');
      }
      at_ += sizeof bytes;
    }
    while (static_cast<signed char>(peek()) >= ' ' && peek() != '"' && peek() != '\\') ++at_;
    return take('"');
  }

  const char* at_;
  const char* const end_;
};

}  // namespace

bool split_plain_json(std::string_view message, Envelope& envelope) {
  if (message.size() <= kLongestPlain && PlainScanner(message).message(envelope)) return true;
  envelope.size = 0;
  return false;
}

}  // namespace spillway::wamp
