// Validates a JSON string, list or dictionary 64 bytes at a time. It checks the grammar with
// arithmetic on bit masks, so that only brackets, words and escapes cost a step each.
//
// It accepts nothing that simdjson refuses, but for integers past 64 bits. It leaves to the full
// reader what is invalid or rare: NaN, a lone surrogate, an exponent of three digits, a number or a
// run of spaces of about 60 bytes, and more than 62 levels.
#pragma once

#include <algorithm>
#include <bit>
#include <string_view>
#include <utility>

#include "wamp/codec/fast_path/json_tokens.hpp"
#include "wamp/codec/fast_path/json_window.hpp"

namespace spillway::wamp::json {

// Each public method takes a pointer to the start of an item, and returns the pointer after it or
// null. The text must end in a closing bracket.
template <class Window>
class Validator {
 public:
  explicit Validator(std::string_view json) : begin_(json.data()), end_(begin_ + json.size()) {}

  // UTF-8 is left to the caller, who need check it only if this is true.
  bool has_non_ascii() const { return non_ascii_ != 0; }
  // Whether text() has met a backslash, in its string or shortly behind it.
  bool has_escapes() const { return has_escapes_; }

  const char* text(const char* at) {
    for (++at; at < end_;) {
      const Window window(at, begin_, end_);
      const char* next = at + std::min(kWindowSize, size_from(at));
      const Mask special = window.special_in_text();
      if (special == 0) {
        at = next;
        continue;
      }
      const char* first = at + std::countr_zero(special);
      if (first < end_ && *first == '"') return first + 1;

      Mask stops = window.equal('"') | window.between(0, 0x1f);
      non_ascii_ |= window.non_ascii();
      if (const Mask backslashes = window.equal('\\')) {
        has_escapes_ = true;
        const char* after = remove_escapes(at, backslashes, stops);
        if (after == nullptr) return nullptr;
        next = std::max(next, after);
      }
      if (stops != 0) {
        at += std::countr_zero(stops);
        return at < end_ && *at == '"' ? at + 1 : nullptr;
      }
      at = next;
    }
    return nullptr;
  }

  // `levels` is how deep it may nest, itself included.
  const char* container(const char* at, std::size_t levels) {
    if (levels == 0) return nullptr;
    if (*at == '[' && at[1] == '"') {  // many lists hold nothing but text
      at = text(at + 1);
      if (at == nullptr) return nullptr;
      at = skip_blanks(at);
      if (*at != ',') return *at == ']' ? at + 1 : nullptr;
    }
    Stack stack{2U | (*at == '{' ? 1U : 0U), std::min<std::size_t>(levels, kMaxLevels)};
    // From here on, `at` is a bracket, comma or colon that has been checked against what precedes
    // it.
    for (bool text_is_next = false; !stack.is_empty();) {
      at = std::exchange(text_is_next, false) ? text_item(at, stack)
                                              : items(at, stack, text_is_next);
      if (at == nullptr) return nullptr;
    }
    return at + 1;
  }

 private:
  static constexpr std::size_t kMaxLevels = 62;

  // A bit for each open container, set for a dictionary, below a leading one.
  struct Stack {
    Mask bits;
    std::size_t max_levels;

    bool is_empty() const { return bits == 1; }
    bool in_dictionary() const { return (bits & 1) != 0; }
  };

  std::size_t size_from(const char* at) const { return static_cast<std::size_t>(end_ - at); }

  // Moves each bit of `places` up to the first place that is not in `run`.
  static Mask skip(Mask places, Mask run) { return (places + run) & ~run; }
  // Moves up by one those bits of `places` that are in `optional`.
  static Mask skip_one(Mask places, Mask optional) { return places + (places & optional); }

  // Checks each escape that starts in the window, and clears its bytes from `mask`. Returns the
  // pointer after the last, or null.
  const char* remove_escapes(const char* window, Mask backslashes, Mask& mask) const {
    const char* after = nullptr;
    while (backslashes != 0) {
      const int place = std::countr_zero(backslashes);
      const std::size_t size = read_escape(window + place, end_).size;
      if (size == 0) return nullptr;
      const Mask bytes = ((Mask{1} << size) - 1) << place;
      backslashes &= ~bytes;
      mask &= ~bytes;
      after = window + place + size;
    }
    return after;
  }

  // Takes one string of any length, and returns the punctuation behind it.
  const char* text_item(const char* at, Stack& stack) {
    if (*at == ']' || *at == '}') return nullptr;
    const bool is_key = stack.in_dictionary() && *at != ':';
    at = skip_blanks(at + 1);
    at = *at == '"' ? text(at) : nullptr;
    if (at == nullptr) return nullptr;
    at = skip_blanks(at);
    if (is_key) return *at == ':' ? at : nullptr;
    if (*at == ',') return at;
    const char closing = stack.in_dictionary() ? '}' : ']';
    stack.bits >>= 1;
    return *at == closing ? at : nullptr;
  }

  // Takes one window up to its last punctuation, which it returns. So no token spans two windows.
  const char* items(const char* at, Stack& stack, bool& text_is_next) {
    const Window window(at, begin_, end_);
    Mask quotes = window.equal('"');
    if (const Mask backslashes = window.equal('\\')) {
      if (remove_escapes(at, backslashes, quotes) == nullptr) return nullptr;
    }
    non_ascii_ |= window.non_ascii();
    const Mask in_text = Window::prefix_parity(quotes);  // from a quote up to the closing one
    const Mask opening = window.equal('[', ~0x20) & ~in_text;
    const Mask closing = window.equal(']', ~0x20) & ~in_text;
    const Mask commas = window.equal(',') & ~in_text;
    const Mask colons = window.equal(':') & ~in_text;
    const Mask punctuation = opening | closing | commas | colons;

    int last = int{kWindowSize} - 1 - std::countl_zero(punctuation);
    Mask in_dictionary = 0;
    if (!nest(at, (opening | closing) & ~Mask{1}, stack, in_dictionary, last)) return nullptr;
    text_is_next = last == 0 || (last < int{kWindowSize / 2} && in_text >> (kWindowSize - 1) != 0);
    const Mask taken = (Mask{1} << last) - 1;

    const Mask controls = window.between(0, 0x1f);
    Mask blanks = window.equal(' ');
    if ((controls & taken) != 0)
      blanks |= window.equal('\n') | window.equal('\r') | window.equal('\t');
    blanks &= ~in_text;
    const Mask scalars = ~(in_text | quotes | punctuation | blanks) & taken;
    const auto next_after = [&](Mask places) { return skip((places & taken) << 1, blanks); };

    // Punctuation other than an opening bracket comes after every value, and otherwise only to
    // close an empty container.
    const Mask value_ends = (quotes & ~in_text) | (scalars & ~(scalars >> 1)) | closing;
    Mask errors =
        (next_after(value_ends) | (next_after(opening) & closing)) ^ (punctuation & ~opening);
    // A colon comes after every key, and nowhere else.
    const Mask keys = next_after((opening | commas) & in_dictionary) & ~closing;
    errors |= (keys & ~quotes) | (next_after(skip(keys, in_text)) ^ colons);
    errors = (errors | (controls & in_text)) & taken << 1;
    if (scalars != 0) errors |= scalar_errors(at, window, scalars);
    return errors == 0 ? at + last : nullptr;
  }

  // Applies the brackets to the stack, and marks the places that are directly in a dictionary. If
  // the outermost container ends, `last` becomes its bracket.
  static bool nest(const char* at, Mask brackets, Stack& stack, Mask& in_dictionary, int& last) {
    in_dictionary = 0 - (stack.bits & 1);
    Mask errors = 0;
    for (; brackets != 0; brackets &= brackets - 1) {
      const int place = std::countr_zero(brackets);
      const Mask bracket = static_cast<std::uint8_t>(at[place]);
      const Mask is_brace = bracket >> 5 & 1;
      const Mask closes = bracket >> 2 & 1;
      const Mask before = stack.bits;
      stack.bits = closes != 0 ? before >> 1 : before << 1 | is_brace;
      errors |= (closes & (before ^ is_brace)) | stack.bits >> (stack.max_levels + 1);
      in_dictionary ^= (0 - ((before ^ stack.bits) & 1)) << place;
      if (stack.is_empty()) {
        last = place;
        break;
      }
    }
    return errors == 0;
  }

  // Moves a marker through every number at once, one part of the grammar at a time.
  Mask scalar_errors(const char* at, const Window& window, Mask scalars) const {
    const Mask starts = scalars & ~(scalars << 1);
    const Mask digits = window.between('0', '9') & scalars;
    const Mask minus = window.equal('-');
    Mask places = starts & (digits | minus);
    Mask errors = word_errors(at, scalars, starts & ~places);

    places = skip_one(places, minus);
    errors |= (places & ~digits) | ((places & window.equal('0')) << 1 & digits);
    places = skip(places, digits) & scalars;
    if (places == 0) return errors;

    const Mask points = places & window.equal('.');
    errors |= points << 1 & ~digits;
    places = ((places ^ points) | skip(points << 1, digits)) & scalars;
    if (places == 0) return errors;

    errors |= places & ~window.equal('E', ~0x20);
    places = skip_one(places << 1, minus | window.equal('+'));
    errors |= places & ~digits;
    // A longer exponent might overflow a double.
    return errors | (skip_one(places << 1, digits) & scalars);
  }

  static Mask word_errors(const char* at, Mask scalars, Mask starts) {
    for (; starts != 0; starts &= starts - 1) {
      const int place = std::countr_zero(starts);
      const int size = std::countr_one(scalars >> place);
      const auto is = [&](std::string_view word) {
        return size == std::ssize(word) && std::memcmp(at + place, word.data(), word.size()) == 0;
      };
      if (!is("true") && !is("null") && !is("false")) return starts;
    }
    return 0;
  }

  const char* begin_;
  const char* end_;
  Mask non_ascii_ = 0;
  bool has_escapes_ = false;
};

}  // namespace spillway::wamp::json
