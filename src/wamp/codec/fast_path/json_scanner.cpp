// The JSON fast path. It validates and splits a message in one pass, without building anything. For
// messages of a usual size, simdjson costs more than all the rest of routing.
#include "wamp/codec/fast_path/json_validator.hpp"
#include "wamp/codec/readers.hpp"

namespace spillway::wamp {
namespace {

// Each method takes a pointer to the start of an item and returns the pointer after it, or null if
// the text is unsupported.
template <class Window>
class FastJsonScanner {
 public:
  explicit FastJsonScanner(std::string_view message) : message_(message), validator_(message) {}

  bool split(Envelope& envelope) {
    const char* const last = &message_.back();
    const char* at = message_.data();
    for (Element& next : envelope.elements) {
      at = element(json::skip_blanks(at + 1), next, envelope.max_nesting - 1);
      if (at == nullptr || at > last) return false;
      at = json::skip_blanks(at);
      if (*at == ',') continue;
      const bool needs_check = validator_.has_non_ascii() && !envelope.is_known_utf8;
      if (at != last || (needs_check && !is_long_utf8(message_))) return false;
      envelope.size = static_cast<std::size_t>(&next - envelope.elements.data()) + 1;
      return true;
    }
    return false;
  }

 private:
  const char* element(const char* start, Element& element, std::size_t levels) {
    const char* end = nullptr;
    if (*start == '"') {
      end = validator_.text(start);
      if (end == nullptr) return nullptr;
      element.kind = Element::Kind::text;
      element.text = {start + 1, end - 1};
      if (validator_.has_escapes() && element.text.find('\\') != std::string_view::npos) {
        return nullptr;
      }
    } else if (*start == '[' || *start == '{') {
      element.kind = *start == '[' ? Element::Kind::list : Element::Kind::dictionary;
      const char* first = json::skip_blanks(start + 1);
      element.empty = *first == (*start == '[' ? ']' : '}');
      end = element.empty && levels > 0 ? first + 1 : validator_.container(start, levels);
      if (end == nullptr) return nullptr;
    } else {
      element.kind = Element::Kind::id;
      end = id(start, element.id);
      if (end == nullptr) return nullptr;
    }
    element.bytes = {start, end};
    return end;
  }

  static const char* id(const char* start, std::uint64_t& result) {
    constexpr std::ptrdiff_t kMaxDigits = 16;
    result = 0;
    if (*start == '0') return start + 1;
    std::uint64_t number = 0;
    const char* at = start;
    for (unsigned digit = 0; (digit = static_cast<unsigned>(*at - '0')) <= 9; ++at) {
      number = 10 * number + digit;
    }
    result = number;
    return at != start && at - start <= kMaxDigits && number <= kMaxId ? at : nullptr;
  }

  std::string_view message_;
  json::Validator<Window> validator_;
};

[[gnu::flatten, gnu::noinline]] bool split_portably(std::string_view message, Envelope& envelope) {
  return FastJsonScanner<json::PortableWindow>(message).split(envelope);
}

#ifdef __x86_64__
[[SPILLWAY_AVX2, gnu::flatten]] bool split_with_avx2(std::string_view message, Envelope& envelope) {
  return FastJsonScanner<json::Avx2Window>(message).split(envelope);
}

[[SPILLWAY_AVX512, gnu::flatten]] bool split_with_avx512(std::string_view message,
                                                         Envelope& envelope) {
  return FastJsonScanner<json::Avx512Window>(message).split(envelope);
}
#endif

}  // namespace

bool split_json_fast(std::string_view message, Envelope& envelope,
                     [[maybe_unused]] InstructionSet instructions) {
  // The last bracket ends every loop over single bytes.
  while (!message.ends_with(']')) {
    if (message.empty() || !json::is_blank(message.back())) return false;
    message.remove_suffix(1);
  }
  if (!message.starts_with('[')) return false;
#ifdef __x86_64__
  if (instructions == InstructionSet::avx512) return split_with_avx512(message, envelope);
  if (instructions == InstructionSet::avx2) return split_with_avx2(message, envelope);
#endif
  return split_portably(message, envelope);
}

}  // namespace spillway::wamp
