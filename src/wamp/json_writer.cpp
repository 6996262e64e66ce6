#include "wamp/json_writer.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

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
  std::size_t written = 0;
  for (std::size_t at = 0; at < value.size(); ++at) {
    const char c = value[at];
    if (static_cast<unsigned char>(c) >= 0x20 && c != '"' && c != '\\') continue;
    out_.put(value.substr(written, at - written));
    put_escaped(out_, c);
    written = at + 1;
  }
  out_.put(value.substr(written));
  out_.put('"');
}

}  // namespace spillway::wamp
