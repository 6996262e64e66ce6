// Finds where the elements of a JSON message start and end, which simdjson's DOM does not tell.
#include <charconv>

#include "wamp/json_reader.hpp"
#include "wamp/readers.hpp"

namespace spillway::wamp {
namespace {

constexpr std::size_t kNowhere = std::string_view::npos;

constexpr bool is_blank(char c) { return c == ' ' || c == '\n' || c == '\r' || c == '\t'; }

std::string_view trimmed(std::string_view text) {
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

std::size_t closing_quote(std::string_view text, std::size_t opening) {
  for (auto at = text.find('"', opening + 1); at != kNowhere; at = text.find('"', at + 1)) {
    std::size_t backslashes = 0;
    while (text[at - 1 - backslashes] == '\\') ++backslashes;
    if (backslashes % 2 == 0) return at;
  }
  return kNowhere;
}

// Finds the comma or bracket after the first element of `text`, which need not be valid.
Fault find_delimiter(std::string_view text, std::size_t max_nesting, std::size_t& at) {
  std::size_t depth = 1;
  for (at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == ',') {
      if (depth == 1) return Fault::none;
    } else if (c == '"') {
      at = closing_quote(text, at);
      if (at == kNowhere) break;
    } else if (c == '[' || c == '{') {
      if (++depth > max_nesting) return Fault::too_deep;
    } else if ((c == ']' || c == '}') && --depth == 0) {
      return c == ']' ? Fault::none : Fault::malformed;
    }
  }
  return Fault::truncated;
}

// Recognises the usual forms of an element that is known to be valid, without parsing it again.
bool recognise(Element& element) {
  const std::string_view bytes = element.bytes;
  if (bytes.front() == '[' || bytes.front() == '{') {
    element.kind = bytes.front() == '[' ? Element::Kind::list : Element::Kind::dictionary;
    element.empty = trimmed(bytes.substr(1)).size() == 1;
    return true;
  }
  if (bytes.front() == '"') {
    element.kind = Element::Kind::text;
    element.text = bytes.substr(1, bytes.size() - 2);
    return element.text.find('\\') == kNowhere;
  }
  element.kind = Element::Kind::count;
  const char* end = bytes.data() + bytes.size();
  const auto parsed = std::from_chars(bytes.data(), end, element.count);
  return parsed.ec == std::errc{} && parsed.ptr == end && element.count <= kMaxId;
}

}  // namespace

Fault split_json(std::string_view message, Envelope& envelope) {
  std::string_view rest = trimmed(message);
  if (!rest.starts_with('[')) return Fault::not_a_list;
  // Where this vouches for nothing, each element is checked by itself, which also places a fault.
  const std::size_t valid_elements = count_valid_json_list(rest, envelope.max_nesting);
  rest = trimmed(rest.substr(1));
  if (rest == "]") return Fault::none;

  while (envelope.size < Envelope::kMaxElements) {
    // The last element, which is the payload, needs no scan.
    std::size_t delimiter = rest.size() - 1;
    if (envelope.size + 1 != valid_elements) {
      const Fault fault = find_delimiter(rest, envelope.max_nesting, delimiter);
      if (fault != Fault::none) return fault;
    }
    Element& element = envelope.elements[envelope.size];
    element.bytes = trimmed(rest.substr(0, delimiter));
    if (valid_elements == 0 || !recognise(element)) {
      ElementProbe probe{envelope, message};
      const Fault fault = probe.explain(read_json(element.bytes, probe));
      if (fault != Fault::none) return fault;
    }
    ++envelope.size;
    const bool is_last = rest[delimiter] == ']';
    rest.remove_prefix(delimiter + 1);
    if (is_last) return rest.empty() ? Fault::none : Fault::trailing_bytes;
  }
  return Fault::too_many_elements;
}

}  // namespace spillway::wamp
