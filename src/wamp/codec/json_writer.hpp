// Writes compact JSON. Text must already be valid UTF-8.
#pragma once

#include <cstddef>
#include <string_view>
#include <utility>

#include "base/buffer.hpp"
#include "base/decimal.hpp"
#include "wamp/codec/value_handler.hpp"

namespace spillway::wamp {

class JsonWriter final : public ValueHandler {
 public:
  // For the encoder, which puts a message together from pieces.
  static constexpr std::string_view kSeparator = ",";
  static constexpr std::string_view kEmptyList = "[]";
  static constexpr std::string_view kEmptyDictionary = "{}";
  static constexpr std::string_view kEndOfMessage = "]";

  explicit JsonWriter(Buffer& out) : out_(out) {}

  // Writes the opening bracket and the leading elements, which are unsigned integers.
  template <class... Integers>
  void begin_message(std::size_t /*elements*/, Integers... first) {
    char* at = out_.prepare(sizeof...(first) * (1 + kDecimalBufferSize));
    char before = '[';
    ((*at = std::exchange(before, ','), at = write_decimal(at + 1, first)), ...);
    out_.end_at(at);
    after_value_ = true;
  }
  bool encoded(std::string_view value) {
    separate();
    out_.put(value);
    return true;
  }

  bool null() override { return encoded("null"); }
  bool boolean(bool value) override { return encoded(value ? "true" : "false"); }
  bool unsigned_integer(std::uint64_t value) override {
    char* at = out_.prepare(1 + kDecimalBufferSize);
    if (std::exchange(after_value_, true)) *at++ = ',';
    out_.end_at(write_decimal(at, value));
    return true;
  }
  bool negative_integer(std::int64_t value) override;
  bool big_integer(std::string_view digits) override { return encoded(digits); }
  bool floating_point(double value) override;
  bool text(std::string_view value) override;
  bool binary(std::string_view value) override;
  bool begin_list() override { return open('['); }
  bool end_list() override { return close(']'); }
  bool begin_dictionary() override { return open('{'); }
  bool key(std::string_view name) override;
  bool end_dictionary() override { return close('}'); }
  void begin_container(bool has_keys, std::uint32_t /*size*/) { open(has_keys ? '{' : '['); }
  void end_container(bool has_keys) { close(has_keys ? '}' : ']'); }

 private:
  static constexpr std::size_t kMaxNumberLength = 32;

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
  void quoted(std::string_view value);

  Buffer& out_;
  bool after_value_ = false;
};

}  // namespace spillway::wamp
