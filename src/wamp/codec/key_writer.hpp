// A ValueHandler that converts a non-string dictionary key to text, as JSON encoders do.
#pragma once

#include <string>

#include "wamp/codec/text_forms.hpp"
#include "wamp/codec/value_handler.hpp"

namespace spillway::wamp {

class KeyWriter final : public ValueHandler {
 public:
  explicit KeyWriter(ValueHandler& target) : target_(target) {}

  bool null() override { return text("null"); }
  bool boolean(bool value) override { return text(value ? "true" : "false"); }
  bool unsigned_integer(std::uint64_t value) override { return text(std::to_string(value)); }
  bool negative_integer(std::int64_t value) override { return text(std::to_string(value)); }
  bool big_integer(std::string_view digits) override { return text(digits); }
  bool floating_point(double value) override { return text(float_text(value)); }
  bool text(std::string_view value) override { return target_.key(value); }
  bool binary(std::string_view value) override { return target_.binary_key(value); }
  bool begin_list() override { return false; }
  bool end_list() override { return false; }
  bool begin_dictionary() override { return false; }
  bool key(std::string_view /*name*/) override { return false; }
  bool end_dictionary() override { return false; }

 private:
  ValueHandler& target_;
};

}  // namespace spillway::wamp
