// A ValueHandler that ignores every value. Derive from it to handle only a few kinds.
#pragma once

#include "wamp/codec/value_handler.hpp"

namespace spillway::wamp {

class NullHandler : public ValueHandler {
 public:
  bool null() override { return on_value(); }
  bool boolean(bool /*value*/) override { return on_value(); }
  bool unsigned_integer(std::uint64_t /*value*/) override { return on_value(); }
  bool negative_integer(std::int64_t /*value*/) override { return on_value(); }
  bool big_integer(std::string_view /*digits*/) override { return on_value(); }
  bool floating_point(double /*value*/) override { return on_value(); }
  bool text(std::string_view /*value*/) override { return on_value(); }
  bool binary(std::string_view /*value*/) override { return on_value(); }
  bool begin_list() override { return on_value(); }
  bool end_list() override { return true; }
  bool begin_dictionary() override { return on_value(); }
  bool key(std::string_view /*name*/) override { return true; }
  bool end_dictionary() override { return true; }
  bool timestamp(const Timestamp& /*time*/) override { return on_value(); }
  bool extension() override { return on_value(); }
  bool non_string_key() override { return true; }

 private:
  // Called for every value, and at the start of every list and dictionary.
  virtual bool on_value() { return true; }
};

}  // namespace spillway::wamp
