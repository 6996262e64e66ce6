#include "wamp/codec/json_writer.hpp"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>

#include "base/short_text.hpp"
#include "base/simd.hpp"
#include "base/text.hpp"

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

// Returns the index of the first byte that must be escaped, or the text's size.
std::size_t first_to_escape(std::string_view text) {
  std::size_t at = 0;
  for (; at + kVec16Size <= text.size(); at += kVec16Size) {
    const Vec16 chunk = load_vec16(text.data() + at);
    const unsigned hits = high_bits(((chunk & ~0x1f) == 0) | (chunk == '"') | (chunk == '\\'));
    if (hits != 0) return at + static_cast<std::size_t>(std::countr_zero(hits));
  }
  while (at < text.size() && (text[at] & ~0x1f) != 0 && text[at] != '"' && text[at] != '\\') ++at;
  return at;
}

// Prices and readings have few decimals. Up to 15 digits, those that read back as the value are the
// ones that to_chars() would search for. Returns null for any other number.
char* write_short_fraction(char* at, double value) {
  constexpr std::uint64_t kScale = 1'000'000;
  const double magnitude = std::abs(value);
  if (magnitude < 1e-3 || magnitude >= 1e9) return nullptr;
  const double plus_half = magnitude * kScale + 0.5;  // std::llround() is a call
  const auto scaled = static_cast<std::uint64_t>(static_cast<std::int64_t>(plus_half));
  if (static_cast<double>(scaled) / kScale != magnitude || scaled % kScale == 0) return nullptr;
  if (value < 0) *at++ = '-';
  char* const point = write_decimal(at, scaled / kScale);
  at = write_decimal(point, kScale + scaled % kScale);
  *point = '.';
  while (at[-1] == '0') --at;
  return at;
}

}  // namespace

bool JsonWriter::negative_integer(std::int64_t value) {
  encoded("-");
  out_.end_at(
      write_decimal(out_.prepare(kDecimalBufferSize), 0 - static_cast<std::uint64_t>(value)));
  return true;
}

bool JsonWriter::floating_point(double value) {
  if (!std::isfinite(value)) return false;
  separate();
  char* start = out_.prepare(kMaxNumberLength + kDecimalBufferSize);
  if (const char* end = write_short_fraction(start, value)) {
    out_.end_at(end);
    return true;
  }
  char* end = std::to_chars(start, start + kMaxNumberLength, value).ptr;
  out_.end_at(end);
  // Without this, the recipient would read a whole-valued float as an integer.
  if (std::none_of(start, end, [](char c) { return c == '.' || c == 'e'; })) out_.put(".0");
  return true;
}

bool JsonWriter::text(std::string_view value) {
  // The recipient would decode a string with a leading NUL as binary.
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
  char* end = copy_short(out_.prepare(value.size() + 1), value);
  *end = '"';
  out_.end_at(end + 1);
}

}  // namespace spillway::wamp
