// Everything that needs simdjson: validating JSON, and emitting it to a ValueHandler.
#include <simdjson.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>
#include <new>
#include <optional>
#include <string>

#include "base/text.hpp"
#include "wamp/codec/readers.hpp"

namespace spillway::wamp {
namespace {

namespace dom = simdjson::dom;

// A parser keeps buffers for the largest text that it has seen, so a larger one gets its own.
constexpr std::size_t kMaxSharedParse = std::size_t{1} << 20;

template <class Use>
auto with_parsed(dom::parser& shared, std::string_view json, std::size_t max_depth, Use use) {
  const auto parse = [&](dom::parser& parser) {
    if (parser.max_depth() != max_depth && parser.allocate(json.size(), max_depth) != 0) {
      throw std::bad_alloc();
    }
    dom::element root;
    const simdjson::error_code error = parser.parse(json.data(), json.size()).get(root);
    if (error == simdjson::MEMALLOC) throw std::bad_alloc();
    return use(error, root);
  };
  if (json.size() <= kMaxSharedParse) return parse(shared);
  dom::parser own;
  return parse(own);
}

// In WAMP's JSON, a NUL and then base64 stand for bytes.
bool emit_string(std::string_view value, ValueHandler& handler) {
  if (value.starts_with('\0')) {
    if (const auto bytes = from_base64(value.substr(1))) return handler.binary(*bytes);
  }
  return handler.text(value);
}

// JavaScript writes a float below 1e21 as its shortest digits, padded with zeros.
std::optional<double> as_javascript_float(std::string_view digits) {
  double value = 0;
  const auto parsed = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  if (parsed.ec != std::errc{} || std::abs(value) >= 1e21) return std::nullopt;
  std::array<char, 32> buffer{};
  std::to_chars(buffer.data(), &buffer.back(), value, std::chars_format::scientific);
  std::string shortest{buffer.data()};
  shortest.erase(shortest.find('e'));
  std::erase(shortest, '.');
  shortest.resize(digits.size(), '0');
  return shortest == digits ? std::optional(value) : std::nullopt;
}

// Consumes and returns the next number or word outside a string. It is empty at the end.
std::string_view take_token(std::string_view& json) {
  constexpr std::string_view kDelimiters = "\",:[]{} \t\r\n";
  while (!json.empty() && kDelimiters.find(json.front()) != std::string_view::npos) {
    const std::size_t last = json.front() == '"' ? closing_quote(json, 0) : 0;
    json.remove_prefix(std::min(last, json.size() - 1) + 1);
  }
  const std::string_view token = json.substr(0, json.find_first_of(kDelimiters));
  json.remove_prefix(token.size());
  return token;
}

template <class Number>
bool is_out_of_range(std::string_view token) {
  Number ignored = 0;
  const char* end = token.data() + token.size();
  const auto parsed = std::from_chars(token.data(), end, ignored);
  return parsed.ec == std::errc::result_out_of_range && parsed.ptr == end;
}

// simdjson refuses NaN, the infinities and integers past 64 bits, all of which Python writes. So it
// parses a copy with null in their place, and each null is then looked up in the original.
class MaskedNumbers {
 public:
  explicit MaskedNumbers(std::string_view json) : rest_(json) {}

  std::string masked_copy() const {
    std::string copy;
    const char* copied = rest_.data();
    for (std::string_view rest = rest_; !rest.empty();) {
      const std::string_view token = take_token(rest);
      if (!is_masked(token)) continue;
      copy.append(copied, token.data()).append("null");
      copied = rest.data();
    }
    return copy.append(copied, rest_.data() + rest_.size());
  }

  // Emits what the next null of the copy stands for.
  bool emit_next(ValueHandler& handler) {
    std::string_view token = take_token(rest_);
    while (!token.empty() && token != "null" && !is_masked(token)) token = take_token(rest_);
    if (token.empty()) return false;
    if (token == "null") return handler.null();
    if (token == "NaN") return handler.non_json_float(std::numeric_limits<double>::quiet_NaN());
    const bool is_negative = token.starts_with('-');
    if (token.ends_with("Infinity"))
      return handler.non_json_float(is_negative ? -HUGE_VAL : HUGE_VAL);
    if (token.size() > kMaxIntegerDigits + (is_negative ? 1 : 0)) return handler.extension();
    const auto real = as_javascript_float(token);
    return real ? handler.floating_point(*real) : handler.big_integer(token);
  }

 private:
  static bool is_masked(std::string_view token) {
    if (token == "NaN" || token == "Infinity" || token == "-Infinity") return true;
    if (token.starts_with('0') || token.starts_with("-0")) return false;
    return token.starts_with('-') ? is_out_of_range<std::int64_t>(token)
                                  : is_out_of_range<std::uint64_t>(token);
  }

  std::string_view rest_;
};

bool walk(dom::element element, ValueHandler& handler, MaskedNumbers* masked) {
  switch (element.type()) {
    case dom::element_type::ARRAY: {
      if (!handler.begin_list()) return false;
      const dom::array list = element.get_array().value_unsafe();
      for (const dom::element item : list) {
        if (!walk(item, handler, masked)) return false;
      }
      return handler.end_list();
    }
    case dom::element_type::OBJECT: {
      if (!handler.begin_dictionary()) return false;
      const dom::object dictionary = element.get_object().value_unsafe();
      for (const dom::key_value_pair entry : dictionary) {
        if (!handler.key(entry.key) || !walk(entry.value, handler, masked)) return false;
      }
      return handler.end_dictionary();
    }
    case dom::element_type::INT64:
      return write_integer(handler, element.get_int64().value_unsafe());
    case dom::element_type::UINT64:
      return handler.unsigned_integer(element.get_uint64().value_unsafe());
    case dom::element_type::DOUBLE:
      return handler.floating_point(element.get_double().value_unsafe());
    case dom::element_type::STRING:
      return emit_string(element.get_string().value_unsafe(), handler);
    case dom::element_type::BOOL:
      return handler.boolean(element.get_bool().value_unsafe());
    default:
      return masked == nullptr ? handler.null() : masked->emit_next(handler);
  }
}

bool has_float_out_of_range(std::string_view json) {
  while (!json.empty()) {
    if (is_out_of_range<double>(take_token(json))) return true;
  }
  return false;
}

// Emits nothing to the handler unless the whole text is valid.
ParseError parse_and_walk(std::string_view json, ValueHandler& handler, MaskedNumbers* masked) {
  thread_local dom::parser parser;
  const auto emit = [&](simdjson::error_code error, dom::element root) {
    switch (error) {
      case simdjson::SUCCESS:
        return walk(root, handler, masked) ? ParseError::none : ParseError::refused;
      case simdjson::DEPTH_ERROR:
        return ParseError::too_deep;
      case simdjson::UTF8_ERROR:
      case simdjson::STRING_ERROR:
        return ParseError::bad_text;
      default:
        return ParseError::malformed;
    }
  };
  return with_parsed(parser, json, kMaxDepth + 1, emit);
}

}  // namespace

std::size_t count_valid_json_list(std::string_view json, std::size_t max_nesting) {
  thread_local dom::parser parser;
  return with_parsed(parser, json, max_nesting, [](simdjson::error_code error, dom::element root) {
    dom::array list;
    return error == 0 && root.get(list) == 0 ? list.size() : 0;
  });
}

ParseError read_json(std::string_view bytes, ValueHandler& handler) {
  ParseError fault = parse_and_walk(bytes, handler, nullptr);
  if (fault != ParseError::malformed) return fault;
  MaskedNumbers numbers(bytes);
  const std::string masked = numbers.masked_copy();
  fault = parse_and_walk(masked, handler, &numbers);
  return fault == ParseError::malformed && has_float_out_of_range(masked) ? ParseError::bad_number
                                                                          : fault;
}

}  // namespace spillway::wamp
