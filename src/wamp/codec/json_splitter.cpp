// Finds where the elements of a JSON message start and end, which simdjson's DOM does not report.

#include "base/text.hpp"
#include "wamp/codec/fast_path/json_tokens.hpp"
#include "wamp/codec/readers.hpp"

namespace spillway::wamp {
namespace {

constexpr std::size_t kNotFound = std::string_view::npos;

using json::is_blank;

std::string_view trimmed(std::string_view text) {
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

// Finds the comma or bracket after the first element of `text`, which need not be valid.
ParseError find_delimiter(std::string_view text, std::size_t max_nesting, std::size_t& at) {
  std::size_t depth = 1;
  for (at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == ',') {
      if (depth == 1) return ParseError::none;
    } else if (c == '"') {
      at = closing_quote(text, at);
      if (at == kNotFound) break;
    } else if (c == '[' || c == '{') {
      if (++depth > max_nesting) return ParseError::too_deep;
    } else if ((c == ']' || c == '}') && --depth == 0) {
      return c == ']' ? ParseError::none : ParseError::malformed;
    }
  }
  return ParseError::truncated;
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
    return element.text.find('\\') == kNotFound;
  }
  element.kind = Element::Kind::id;
  element.id = parse_number<std::uint64_t>(bytes).value_or(kMaxId + 1);
  return element.id <= kMaxId;
}

}  // namespace

std::size_t closing_quote(std::string_view text, std::size_t opening) {
  for (auto at = text.find('"', opening + 1); at != kNotFound; at = text.find('"', at + 1)) {
    std::size_t backslashes = 0;
    while (text[at - 1 - backslashes] == '\\') ++backslashes;
    if (backslashes % 2 == 0) return at;
  }
  return kNotFound;
}

ParseError split_json(std::string_view message, Envelope& envelope) {
  std::string_view rest = trimmed(message);
  if (!rest.starts_with('[')) return ParseError::not_a_list;
  // If this returns zero, each element is validated separately, which also locates the error.
  const std::size_t valid_elements = count_valid_json_list(rest, envelope.max_nesting);
  rest = trimmed(rest.substr(1));
  if (rest == "]") return ParseError::none;

  envelope.last_to_rewrite.reset();
  while (envelope.size < Envelope::kMaxElements) {
    // The last element, which is the payload, needs no scan.
    std::size_t delimiter = rest.size() - 1;
    if (envelope.size + 1 != valid_elements) {
      const ParseError fault = find_delimiter(rest, envelope.max_nesting, delimiter);
      if (fault != ParseError::none) return fault;
    }
    Element& element = envelope.elements[envelope.size];
    element.bytes = trimmed(rest.substr(0, delimiter));
    if (valid_elements == 0 || !recognise(element)) {
      ElementValidator validator{envelope, message};
      const ParseError fault = validator.resolve_error(read_json(element.bytes, validator));
      if (fault != ParseError::none) return fault;
    }
    ++envelope.size;
    const bool is_last = rest[delimiter] == ']';
    rest.remove_prefix(delimiter + 1);
    if (is_last) return rest.empty() ? envelope.result() : ParseError::trailing_bytes;
  }
  return ParseError::too_many_elements;
}

bool for_each_json_item(std::string_view container, const ItemVisitor& visit) {
  // `rest` ends with the container's closing bracket.
  std::string_view rest = trimmed(container.substr(1));
  while (rest.size() > 1) {
    std::string_view key;
    if (container.front() == '{') {
      key = rest.substr(0, closing_quote(rest, 0) + 1);
      rest.remove_prefix(rest.find(':', key.size()) + 1);
    }
    std::size_t delimiter = 0;
    find_delimiter(rest, kMaxDepth, delimiter);
    if (!visit(key, trimmed(rest.substr(0, delimiter)))) return false;
    rest = trimmed(rest.substr(delimiter + 1));
  }
  return true;
}

}  // namespace spillway::wamp
