// Writes compact JSON. Text must already be valid UTF-8.
#pragma once

#include <charconv>
#include <cstddef>
#include <string_view>

#include "wamp/buffer.hpp"
#include "wamp/sink.hpp"

namespace spillway::wamp {

class JsonWriter final : public Sink {
 public:
  // For the encoder, which puts a message together from pieces.
  static constexpr std::string_view kSeparator = ",";
  static constexpr std::string_view kEmptyList = "[]";
  static constexpr std::string_view kEmptyDictionary = "{}";
  static constexpr std::string_view kEndOfMessage = "]";

  explicit JsonWriter(Buffer& out) : out_(out) {}

  void begin_message(std::size_t /*elements*/) { open('['); }
  bool encoded(std::string_view value) {
    separate();
    out_.put(value);
    return true;
  }

  bool null() override { return encoded("null"); }
  bool boolean(bool value) override { return encoded(value ? "true" : "false"); }
  bool natural(std::uint64_t value) override { return integer(value); }
  bool negative(std::int64_t value) override { return integer(value); }
  bool big_integer(std::string_view digits) override { return encoded(digits); }
  bool real(double value) override;
  bool text(std::string_view value) override;
  bool binary(std::string_view value) override;
  bool begin_list() override { return open('['); }
  bool end_list() override { return close(']'); }
  bool begin_dictionary() override { return open('{'); }
  bool key(std::string_view name) override;
  bool end_dictionary() override { return close('}'); }

 private:
  static constexpr std::size_t kLongestNumber = 32;

  void separate() {
    if (after_value_) out_.put(',');
    after_value_ = true;
  }
  bool open(char bracket) {
    separate();
    out_.put(bracket);
    after_value_ = false;
    return true;
  }
  bool close(char bracket) {
    out_.put(bracket);
    after_value_ = true;
    return true;
  }
  template <class Integer>
  bool integer(Integer value) {
    separate();
    char* start = out_.room(kLongestNumber);
    out_.end_at(std::to_chars(start, start + kLongestNumber, value).ptr);
    return true;
  }
  void quoted(std::string_view value);

  Buffer& out_;
  bool after_value_ = false;
};

}  // namespace spillway::wamp
