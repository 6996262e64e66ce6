// The SAX-style interface between a serializer's reader and its consumer, so that no tree is built.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "wamp/codec/timestamp.hpp"

namespace spillway::wamp {

// No value nests deeper, whatever the configuration says: it bounds every recursion.
inline constexpr std::size_t kMaxDepth = 1024;

// Why reading stopped.
enum class ParseError : std::uint8_t {
  none,
  refused,  // by the handler
  malformed,
  truncated,
  trailing_bytes,
  too_deep,
  bad_text,
  bad_number,
  not_a_list,
  too_many_elements,
  needs_rewrite,  // the message is valid and wholly split, but see Envelope::last_to_rewrite
};

// Receives one value as a series of events. Returning false stops the reader. Views are valid only
// during the call.
class ValueHandler {
 public:
  ValueHandler() = default;
  ValueHandler(const ValueHandler&) = delete;
  ValueHandler& operator=(const ValueHandler&) = delete;
  virtual ~ValueHandler() = default;

  virtual bool null() = 0;
  virtual bool boolean(bool value) = 0;
  virtual bool unsigned_integer(std::uint64_t value) = 0;
  virtual bool negative_integer(std::int64_t value) = 0;
  // An integer that fits neither of the above, in decimal.
  virtual bool big_integer(std::string_view digits) = 0;
  virtual bool floating_point(double value) = 0;
  virtual bool text(std::string_view value) = 0;
  virtual bool binary(std::string_view value) = 0;
  virtual bool begin_list() = 0;
  virtual bool end_list() = 0;
  virtual bool begin_dictionary() = 0;
  virtual bool key(std::string_view name) = 0;
  virtual bool end_dictionary() = 0;

  // By default a timestamp is passed on as text.
  virtual bool timestamp(const Timestamp& time) {
    return time.source.empty() ? text(to_iso8601(time)) : text(time.source);
  }
  // NaN or an infinity in JSON, where Python writes them although JSON has neither.
  virtual bool non_json_float(double value) { return floating_point(value); }
  // A value that no other serializer can represent, or such a tag, whose content follows.
  virtual bool extension() { return false; }
  // The next value is a key that is not a string. Returning false does not stop the reader: the
  // handler then gets the key as text, or through binary_key().
  virtual bool non_string_key() { return false; }
  virtual bool binary_key(std::string_view /*bytes*/) { return false; }
};

template <class S>
bool write_integer(S& handler, std::int64_t value) {
  return value < 0 ? handler.negative_integer(value)
                   : handler.unsigned_integer(static_cast<std::uint64_t>(value));
}

}  // namespace spillway::wamp
