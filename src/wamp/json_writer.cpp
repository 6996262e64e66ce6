#include "wamp/json_writer.hpp"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>

#include "wamp/lanes.hpp"
#include "wamp/text.hpp"

namespace spillway::wamp {
namespace {

void put_escaped(Buffer& out, char c) {
  constexpr std::string_view kNamed = "\"\\\b\f\n\r\t";
  constexpr std::string_view kNames = "\"\\bfnrt";
  constexpr std::string_view kHex = "0123456789abcdef";
  out.put('\\');
  if (const std::size_t index = kNamed.find(c); index != std::string_view::npos) {
    out.put(kNames[index]);
    return;
  }
  const std::size_t code = static_cast<unsigned char>(c);
  out.put("u00");
  out.put(kHex[code / 16]);
  out.put(kHex[code % 16]);
}

// Where the first byte is that must be escaped, or the size.
std::size_t first_to_escape(std::string_view text) {
  std::size_t at = 0;
  for (; at + kLanes <= text.size(); at += kLanes) {
    const Lanes lanes = load_lanes(text.data() + at);
    const unsigned hits = high_bits(((lanes & ~0x1f) == 0) | (lanes == '"') | (lanes == '\\'));
    if (hits != 0) return at + static_cast<std::size_t>(std::countr_zero(hits));
  }
  while (at < text.size() && (text[at] & ~0x1f) != 0 && text[at] != '"' && text[at] != '\\') ++at;
  return at;
}

}  // namespace

bool JsonWriter::negative(std::int64_t value) {
  encoded("-");
  out_.end_at(write_decimal(out_.room(kDecimalRoom), 0 - static_cast<std::uint64_t>(value)));
  return true;
}

bool JsonWriter::real(double value) {
  if (!std::isfinite(value)) return false;
  separate();
  char* start = out_.room(kLongestNumber);
  char* end = std::to_chars(start, start + kLongestNumber, value).ptr;
  out_.end_at(end);
  // Without this, the recipient would read a whole-valued float as an integer.
  if (std::none_of(start, end, [](char c) { return c == '.' || c == 'e'; })) out_.put(".0");
  return true;
}

bool JsonWriter::text(std::string_view value) {
  // The recipient would take it for bytes.
  if (value.starts_with('\0')) return false;
  quoted(value);
  return true;
}

bool JsonWriter::binary(std::string_view value) {
  encoded(R"("\u0000)");
  out_.put(to_base64(value));
  out_.put('"');
  return true;
}

bool JsonWriter::key(std::string_view name) {
  quoted(name);
  out_.put(':');
  after_value_ = false;
  return true;
}

void JsonWriter::quoted(std::string_view value) {
  separate();
  out_.put('"');
  for (std::size_t at = 0; (at = first_to_escape(value)) < value.size();) {
    out_.put(value.substr(0, at));
    put_escaped(out_, value[at]);
    value.remove_prefix(at + 1);
  }
  out_.put(value);
  out_.put('"');
}

}  // namespace spillway::wamp
