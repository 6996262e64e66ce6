// Emits a validated JSON list or dictionary to a handler whose type is known, without a tree or a
// virtual call. It leaves NaN, integers of more than 18 digits and WAMP's binary strings to the
// full reader. It reads nothing outside the text even if that is not valid.
#pragma once

#include <bit>
#include <boost/locale/utf.hpp>
#include <charconv>
#include <string_view>

#include "base/buffer.hpp"
#include "base/simd.hpp"
#include "wamp/codec/fast_path/json_tokens.hpp"
#include "wamp/codec/value_handler.hpp"

namespace spillway::wamp::json {

template <class Handler>
class Emitter {
 public:
  Emitter(std::string_view json, Handler& handler) : json_(json), handler_(handler) {}

  // After false, what the handler has got is of no use.
  bool emit() {
    // The last bracket ends every loop over single bytes, and only container() steps over it.
    if (!json_.ends_with(']') && !json_.ends_with('}')) return false;
    at_ = json_.data();
    last_ = &json_.back();
    return (*at_ == '[' || *at_ == '{') && container(kMaxDepth) && at_ == last_;
  }

 private:
  static constexpr std::ptrdiff_t kMaxDigits = 18;

  char next() { return *(at_ = skip_blanks(at_)); }

  // Stops on the closing bracket.
  bool container(std::size_t levels) {
    const bool has_keys = *at_++ == '{';
    const char closing = has_keys ? '}' : ']';
    if (levels == 0 || !(has_keys ? handler_.begin_dictionary() : handler_.begin_list()))
      return false;
    if (next() != closing) {
      for (;; ++at_) {
        if ((has_keys && !key()) || !value(levels - 1)) return false;
        if (next() != ',') break;
      }
    }
    return *at_ == closing && (has_keys ? handler_.end_dictionary() : handler_.end_list());
  }

  [[gnu::always_inline]] bool key() {
    std::string_view name;
    if (next() != '"' || !text(name) || !handler_.key(name) || next() != ':') return false;
    ++at_;
    return true;
  }

  [[gnu::always_inline]] bool value(std::size_t levels) {
    std::string_view content;
    switch (next()) {
      case '"':
        return text(content) && !content.starts_with('\0') && handler_.text(content);
      case '[':
      case '{':
        return container(levels) && at_++ != last_;
      case 't':
        return word("true") && handler_.boolean(true);
      case 'f':
        return word("false") && handler_.boolean(false);
      case 'n':
        return word("null") && handler_.null();
      default:
        return number();
    }
  }

  bool word(std::string_view expected) {
    if (!std::string_view(at_, last_).starts_with(expected)) return false;
    at_ += expected.size();
    return true;
  }

  bool number() {
    const char* const start = at_;
    const bool is_negative = *start == '-';
    const char* const digits = start + (is_negative ? 1 : 0);
    const char* at = digits;
    std::uint64_t magnitude = 0;
    for (unsigned digit = 0; (digit = static_cast<unsigned>(*at - '0')) <= 9; ++at) {
      magnitude = 10 * magnitude + digit;
    }
    at_ = at;
    if (at == digits || at - digits > kMaxDigits) return false;
    if (*at != '.' && (*at | 0x20) != 'e') {
      const auto whole = static_cast<std::int64_t>(magnitude);
      return write_integer(handler_, is_negative ? -whole : whole);
    }
    double real = 0;
    const auto parsed = std::from_chars(start, last_, real);
    at_ = parsed.ptr;
    return parsed.ec == std::errc{} && handler_.floating_point(real);
  }

  // The content lasts until the next call.
  [[gnu::always_inline]] bool text(std::string_view& content) {
    const char* const start = at_ + 1;
    const char* const stop = find_stop(start);
    if (*stop != '"') return unescape(start, stop, content);
    content = {start, stop};
    at_ = stop + 1;
    return true;
  }

  // The next quote or backslash, or else the last bracket.
  [[gnu::always_inline]] const char* find_stop(const char* at) const {
    for (; last_ - at >= std::ptrdiff_t{kVec16Size}; at += kVec16Size) {
      const Vec16 chunk = load_vec16(at);
      if (const unsigned stops = high_bits((chunk == '"') | (chunk == '\\'))) {
        return at + std::countr_zero(stops);
      }
    }
    while (at != last_ && *at != '"' && *at != '\\') ++at;
    return at;
  }

  [[gnu::noinline]] bool unescape(const char* at, const char* stop, std::string_view& content) {
    unescaped_.end_at(unescaped_.data());
    for (;; stop = *at == '\\' ? at : find_stop(at)) {
      if (stop != at) unescaped_.put({at, stop});
      if (*stop != '\\') break;
      const Escape escape = read_escape(stop, last_ + 1);
      if (escape.size == 0) return false;
      using Utf8 = boost::locale::utf::utf_traits<char>;
      unescaped_.end_at(Utf8::encode(escape.code_point, unescaped_.prepare(Utf8::max_width)));
      at = stop + escape.size;
    }
    content = unescaped_.view();
    at_ = stop + 1;
    return *stop == '"';
  }

  std::string_view json_;
  Handler& handler_;
  const char* at_ = nullptr;
  const char* last_ = nullptr;
  Buffer unescaped_;
};

}  // namespace spillway::wamp::json
