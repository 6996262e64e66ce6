// A message split into its top-level elements, in a form that is independent of the serializer.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <forward_list>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/text.hpp"
#include "wamp/codec/value_handler.hpp"
#include "wamp/messages/messages.hpp"

namespace spillway::wamp {

struct Element {
  // An `id` is a whole number in [0, 2^53], however it was encoded.
  enum class Kind : std::uint8_t { other, null, id, binary, text, list, dictionary };

  Kind kind = Kind::other;
  bool empty = false;  // of a list or a dictionary
  std::uint64_t id = 0;
  std::string_view text;
  std::string_view bytes;  // as they were sent

  // Returns whether the element is acceptable as the `wanted` kind, a list or a dictionary. Null
  // is, and so is an empty container of the other kind, because PHP has one type for both. Sets
  // `content` unless the element is empty.
  bool read_as(Kind wanted, std::string_view& content) const {
    if (kind != wanted) return kind == Kind::null || (kind >= Kind::list && empty);
    if (!empty) content = bytes;
    return true;
  }
};

struct Envelope {
  // The longest message is an ERROR with args and kwargs.
  static constexpr std::size_t kMaxElements = 7;

  std::size_t max_nesting = 0;
  bool is_known_utf8 = false;
  std::array<Element, kMaxElements> elements;
  // The number of elements. After an error, it is the index of the invalid element.
  std::size_t size = 0;
  // Storage for text that elements refer to but that is not in the message verbatim.
  std::forward_list<std::string> copies;
  // The last element that must be rewritten before recipients can read it. The fast paths do not
  // set this.
  std::optional<std::size_t> last_to_rewrite;
  // The latest options of a PUBLISH that were only flags. A client sends the same ones again and
  // again.
  struct {
    std::string bytes;
    Serializer serializer{};
    PublishFlags flags;
  } known_options;

  // The result of splitting a message that is valid to its end.
  ParseError result() const {
    return last_to_rewrite ? ParseError::needs_rewrite : ParseError::none;
  }
};

// Validates one element's depth and UTF-8, and records its kind.
class ElementValidator final : public ValueHandler {
 public:
  // Fills in the envelope's next element, for which there must be room.
  ElementValidator(Envelope& envelope, std::string_view message)
      : envelope_(envelope), element_(envelope.elements[envelope.size]), message_(message) {}

  // Returns the reader's error, or this handler's own error if it stopped the reader.
  ParseError resolve_error(ParseError fault) const {
    return fault == ParseError::refused ? fault_ : fault;
  }

  bool null() override { return note(Kind::null); }
  bool boolean(bool /*value*/) override { return note(Kind::other); }
  bool unsigned_integer(std::uint64_t value) override {
    if (!started_) element_.id = value;
    return note(value <= kMaxId ? Kind::id : Kind::other);
  }
  bool negative_integer(std::int64_t /*value*/) override { return note(Kind::other); }
  bool big_integer(std::string_view /*digits*/) override { return note(Kind::other); }
  bool floating_point(double value) override {
    if (!started_ && value >= 0 && value <= static_cast<double>(kMaxId)) {
      const auto whole = static_cast<std::uint64_t>(value);
      if (static_cast<double>(whole) == value) return unsigned_integer(whole);
    }
    return note(Kind::other);
  }
  bool text(std::string_view value) override {
    if (!started_) element_.text = stable_view(value);
    return note(Kind::text) && key(value);
  }
  bool binary(std::string_view /*value*/) override { return note(Kind::binary); }
  bool begin_list() override { return note(Kind::list) && descend(); }
  bool end_list() override { return ascend(); }
  bool begin_dictionary() override { return note(Kind::dictionary) && descend(); }
  bool key(std::string_view name) override { return is_utf8(name) || refuse(ParseError::bad_text); }
  bool end_dictionary() override { return ascend(); }
  bool timestamp(const Timestamp& /*time*/) override { return note(Kind::other); }
  bool non_json_float(double /*value*/) override { return note(Kind::other) && note_rewrite(); }
  bool extension() override { return note(Kind::other); }
  // Nested non-string keys are left to the application. At the top level of kwargs they break the
  // receiving library.
  bool non_string_key() override { return depth_ > 2 || note_rewrite(); }

 private:
  using Kind = Element::Kind;

  bool note(Kind kind) {
    element_.empty = !started_;
    if (!started_) element_.kind = kind;
    started_ = true;
    return true;
  }
  bool note_rewrite() {
    envelope_.last_to_rewrite = envelope_.size;
    return true;
  }
  bool descend() { return ++depth_ <= envelope_.max_nesting || refuse(ParseError::too_deep); }
  bool ascend() {
    --depth_;
    return true;
  }
  bool refuse(ParseError fault) {
    fault_ = fault;
    return false;
  }
  std::string_view stable_view(std::string_view value) {
    const std::less<> before;
    if (!before(value.data(), message_.data()) &&
        before(value.data(), message_.data() + message_.size())) {
      return value;
    }
    return envelope_.copies.emplace_front(value);
  }

  Envelope& envelope_;
  Element& element_;
  std::string_view message_;
  std::size_t depth_ = 1;
  bool started_ = false;
  ParseError fault_ = ParseError::none;
};

}  // namespace spillway::wamp
