// Everything that needs simdjson: validating JSON, and streaming it to a sink.
#include "wamp/json_reader.hpp"

#include <simdjson.h>

#include <array>
#include <charconv>
#include <cmath>
#include <new>
#include <spillway/value.hpp>

#include "wamp/readers.hpp"
#include "wamp/text.hpp"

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
bool emit_string(std::string_view value, Sink& sink) {
  if (value.starts_with('\0')) {
    if (const auto bytes = from_base64(value.substr(1))) return sink.binary(*bytes);
  }
  return sink.text(value);
}

bool walk(dom::element element, Sink& sink) {
  switch (element.type()) {
    case dom::element_type::ARRAY: {
      if (!sink.begin_list()) return false;
      const dom::array list = element.get_array().value_unsafe();
      for (const dom::element item : list) {
        if (!walk(item, sink)) return false;
      }
      return sink.end_list();
    }
    case dom::element_type::OBJECT: {
      if (!sink.begin_dictionary()) return false;
      const dom::object dictionary = element.get_object().value_unsafe();
      for (const dom::key_value_pair entry : dictionary) {
        if (!sink.key(entry.key) || !walk(entry.value, sink)) return false;
      }
      return sink.end_dictionary();
    }
    case dom::element_type::INT64:
      return write_integer(sink, element.get_int64().value_unsafe());
    case dom::element_type::UINT64:
      return sink.natural(element.get_uint64().value_unsafe());
    case dom::element_type::DOUBLE:
      return sink.real(element.get_double().value_unsafe());
    case dom::element_type::STRING:
      return emit_string(element.get_string().value_unsafe(), sink);
    case dom::element_type::BOOL:
      return sink.boolean(element.get_bool().value_unsafe());
    default:
      return sink.null();
  }
}

// JavaScript writes a float below 1e21 as its shortest digits, padded with zeros.
bool is_javascript_float(double value, std::string_view digits) {
  if (std::abs(value) >= 1e21) return false;
  std::array<char, 32> buffer{};
  std::to_chars(buffer.data(), &buffer.back(), value, std::chars_format::scientific);
  std::string shortest{buffer.data()};
  shortest.erase(shortest.find('e'));
  std::erase(shortest, '.');
  shortest.resize(digits.size(), '0');
  return shortest == digits;
}

// simdjson refuses integers past 64 bits, so text that has one goes through nlohmann's reader.
class BigIntegerReader final : public nlohmann::json_sax<Value> {
 public:
  explicit BigIntegerReader(Sink& sink) : sink_(sink) {}

  Fault read(std::string_view json) {
    // That reader would take a NUL for the end of the text.
    if (json.find('\0') != std::string_view::npos) return Fault::malformed;
    return Value::sax_parse(json, this) ? Fault::none : fault_;
  }

  bool null() override { return sink_.null(); }
  bool boolean(bool value) override { return sink_.boolean(value); }
  bool number_integer(std::int64_t value) override { return write_integer(sink_, value); }
  bool number_unsigned(std::uint64_t value) override { return sink_.natural(value); }
  bool number_float(double value, const std::string& source) override {
    const bool is_integer = source.find_first_not_of("-0123456789") == std::string::npos;
    return is_integer && !is_javascript_float(value, source) ? sink_.big_integer(source)
                                                             : sink_.real(value);
  }
  bool string(std::string& value) override { return emit_string(value, sink_); }
  bool binary(Value::binary_t& /*value*/) override { return false; }
  bool start_object(std::size_t /*size*/) override { return sink_.begin_dictionary(); }
  bool key(std::string& name) override { return sink_.key(name); }
  bool end_object() override { return sink_.end_dictionary(); }
  bool start_array(std::size_t /*size*/) override { return sink_.begin_list(); }
  bool end_array() override { return sink_.end_list(); }
  bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                   const Value::exception& error) override {
    constexpr int kNumberOverflow = 406;
    fault_ = error.id == kNumberOverflow ? Fault::bad_number : Fault::malformed;
    return false;
  }

 private:
  Sink& sink_;
  Fault fault_ = Fault::refused;
};

}  // namespace

bool is_long_utf8(std::string_view text) {
  return simdjson::validate_utf8(text.data(), text.size());
}

std::size_t count_valid_json_list(std::string_view json, std::size_t max_nesting) {
  thread_local dom::parser parser;
  return with_parsed(parser, json, max_nesting, [](simdjson::error_code error, dom::element root) {
    dom::array list;
    return error == 0 && root.get(list) == 0 ? list.size() : 0;
  });
}

Fault read_json(std::string_view bytes, Sink& sink) {
  thread_local dom::parser parser;
  const auto emit = [&](simdjson::error_code error, dom::element root) {
    switch (error) {
      case simdjson::SUCCESS:
        return walk(root, sink) ? Fault::none : Fault::refused;
      case simdjson::NUMBER_ERROR:
        return BigIntegerReader{sink}.read(bytes);
      case simdjson::DEPTH_ERROR:
        return Fault::too_deep;
      case simdjson::UTF8_ERROR:
      case simdjson::STRING_ERROR:
        return Fault::bad_text;
      default:
        return Fault::malformed;
    }
  };
  return with_parsed(parser, bytes, kMaxDepth + 1, emit);
}

}  // namespace spillway::wamp
