#include "wamp/codec/text_repair.hpp"

#include <charconv>
#include <functional>

#include "base/text.hpp"
#include "wamp/codec/binary_writer.hpp"
#include "wamp/codec/null_handler.hpp"
#include "wamp/codec/transcode.hpp"

namespace spillway::wamp {
namespace {

constexpr std::string_view kEscapedReplacement = "\\ufffd";
constexpr std::string_view kEncodedReplacement = "\xef\xbf\xbd";
constexpr unsigned kHighSurrogates = 0xd800;
constexpr unsigned kLowSurrogates = 0xdc00;

// Whether the text begins with the escape of one of the 1024 code units from `first`.
bool starts_with_escape(std::string_view text, unsigned first) {
  if (text.size() < kEscapedReplacement.size() || !text.starts_with("\\u")) return false;
  unsigned unit = 0;
  std::from_chars(text.data() + 2, text.data() + kEscapedReplacement.size(), unit, 16);
  return unit >= first && unit < first + 1024;
}

std::string replace_escaped_surrogates(std::string_view json) {
  constexpr std::size_t kSize = kEscapedReplacement.size();
  std::string repaired(json);
  for (std::size_t at = 0; (at = json.find('\\', at)) != std::string_view::npos; at += 2) {
    const bool is_high = starts_with_escape(json.substr(at), kHighSurrogates);
    if (is_high && starts_with_escape(json.substr(at + kSize), kLowSurrogates)) {
      at += kSize;
    } else if (is_high || starts_with_escape(json.substr(at), kLowSurrogates)) {
      repaired.replace(at, kSize, kEscapedReplacement);
    }
  }
  return repaired;
}

// msgpackr and cbor-x write a lone surrogate as UTF-8 would if it allowed one.
std::string replace_encoded_surrogates(std::string_view text) {
  std::string repaired(text);
  for (std::size_t at = 0; at + 2 < text.size(); ++at) {
    if (text[at] == '\xed' && (text[at + 1] & 0xe0) == 0xa0 && (text[at + 2] & 0xc0) == 0x80) {
      repaired.replace(at, kEncodedReplacement.size(), kEncodedReplacement);
    }
  }
  return repaired;
}

// Returns the header size of the MessagePack string with this content. It can look backwards,
// because a longer header has a zero where a shorter one that could hold the size has its marker.
std::size_t string_header_size(std::string_view content) {
  const char* start = content.data();
  if (content.size() < 32 && (start[-1] & 0xe0) == 0xa0) return 1;
  if (content.size() <= UINT8_MAX && start[-2] == '\xd9') return 2;
  return content.size() <= UINT16_MAX && start[-3] == '\xda' ? 3 : 5;
}

// Copies a MessagePack or CBOR message, replacing each invalid string.
class StringRepairer final : public NullHandler {
 public:
  StringRepairer(Serializer serializer, std::string_view message)
      : serializer_(serializer), rest_(message) {}

  std::string finish() { return std::move(repaired_.append(rest_)); }

  bool text(std::string_view value) override {
    if (is_utf8(value)) return true;
    // Give up on a chunked CBOR string, which was joined outside the message. No stock encoder
    // splits one badly.
    const std::less<> before;
    if (before(value.data(), rest_.data()) || !before(value.data(), rest_.data() + rest_.size())) {
      return false;
    }
    const std::string replaced = replace_encoded_surrogates(value);
    const bool is_text = is_utf8(replaced);
    if (!is_text && serializer_ != Serializer::msgpack) return false;

    const auto offset = static_cast<std::size_t>(value.data() - rest_.data());
    if (is_text) {
      repaired_.append(rest_.substr(0, offset)).append(replaced);
    } else {
      Buffer header;
      MsgpackTraits::binary(header, static_cast<std::uint32_t>(value.size()));
      repaired_.append(rest_.substr(0, offset - string_header_size(value)));
      repaired_.append(header.view()).append(value);
    }
    rest_.remove_prefix(offset + value.size());
    return true;
  }
  bool key(std::string_view name) override { return text(name); }
  bool begin_list() override { return ++depth_ <= kMaxDepth; }
  bool end_list() override {
    --depth_;
    return true;
  }
  bool begin_dictionary() override { return begin_list(); }
  bool end_dictionary() override { return end_list(); }

 private:
  Serializer serializer_;
  std::string_view rest_;
  std::string repaired_;
  std::size_t depth_ = 0;
};

}  // namespace

std::string repair_text(Serializer serializer, std::string_view message) {
  if (serializer == Serializer::json) return replace_escaped_surrogates(message);
  StringRepairer repairer(serializer, message);
  // Ignore an error here. It remains in the copy, and the decoder reports it.
  emit_value(serializer, message, repairer);
  return repairer.finish();
}

}  // namespace spillway::wamp
