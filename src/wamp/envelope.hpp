// A message split into its top-level elements, which looks the same in every serializer.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <forward_list>
#include <functional>
#include <string>
#include <string_view>

#include "wamp/ids.hpp"
#include "wamp/sink.hpp"
#include "wamp/text.hpp"

namespace spillway::wamp {

struct Element {
  // A `count` is a whole number in [0, 2^53], however it was written.
  enum class Kind : std::uint8_t { other, null, count, text, list, dictionary };

  Kind kind = Kind::other;
  bool empty = false;  // of a list or a dictionary
  std::uint64_t count = 0;
  std::string_view text;
  std::string_view bytes;  // as they were sent
};

struct Envelope {
  // ERROR, with both kinds of arguments.
  static constexpr std::size_t kMaxElements = 7;

  std::size_t max_nesting = 0;
  std::array<Element, kMaxElements> elements;
  // After a fault, the index of the element that has it.
  std::size_t size = 0;
  // Text that is not in the message as it stands, which elements view into.
  std::forward_list<std::string> unescaped;
};

// Checks one element for depth and UTF-8, and notes what it is.
class ElementProbe final : public Sink {
 public:
  // Fills in the envelope's next element, for which there must be room.
  ElementProbe(Envelope& envelope, std::string_view message)
      : envelope_(envelope), element_(envelope.elements[envelope.size]), message_(message) {}

  // The reader's fault, or this sink's reason for refusing.
  Fault explain(Fault fault) const { return fault == Fault::refused ? fault_ : fault; }

  bool null() override { return note(Kind::null); }
  bool boolean(bool /*value*/) override { return note(Kind::other); }
  bool natural(std::uint64_t value) override {
    if (!started_) element_.count = value;
    return note(value <= kMaxId ? Kind::count : Kind::other);
  }
  bool negative(std::int64_t /*value*/) override { return note(Kind::other); }
  bool big_integer(std::string_view /*digits*/) override { return note(Kind::other); }
  bool real(double value) override {
    if (!started_ && value >= 0 && value <= static_cast<double>(kMaxId)) {
      const auto whole = static_cast<std::uint64_t>(value);
      if (static_cast<double>(whole) == value) return natural(whole);
    }
    return note(Kind::other);
  }
  bool text(std::string_view value) override {
    if (!started_) element_.text = lasting(value);
    return note(Kind::text) && key(value);
  }
  bool binary(std::string_view /*value*/) override { return note(Kind::other); }
  bool begin_list() override { return note(Kind::list) && descend(); }
  bool end_list() override { return ascend(); }
  bool begin_dictionary() override { return note(Kind::dictionary) && descend(); }
  bool key(std::string_view name) override { return is_utf8(name) || refuse(Fault::bad_text); }
  bool end_dictionary() override { return ascend(); }
  bool extension() override { return note(Kind::other); }
  // Deeper down such a key is the application's affair. In kwargs it breaks the receiving library.
  bool foreign_key() override { return depth_ > 2 || refuse(Fault::bad_key); }

 private:
  using Kind = Element::Kind;

  bool note(Kind kind) {
    element_.empty = !started_;
    if (!started_) element_.kind = kind;
    started_ = true;
    return true;
  }
  bool descend() { return ++depth_ <= envelope_.max_nesting || refuse(Fault::too_deep); }
  bool ascend() {
    --depth_;
    return true;
  }
  bool refuse(Fault fault) {
    fault_ = fault;
    return false;
  }
  std::string_view lasting(std::string_view value) {
    const std::less<> before;
    if (!before(value.data(), message_.data()) &&
        before(value.data(), message_.data() + message_.size())) {
      return value;
    }
    return envelope_.unescaped.emplace_front(value);
  }

  Envelope& envelope_;
  Element& element_;
  std::string_view message_;
  std::size_t depth_ = 1;
  bool started_ = false;
  Fault fault_ = Fault::none;
};

}  // namespace spillway::wamp
