// What stands between a serializer's reader and whatever consumes it, so that no tree is built.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace spillway::wamp {

// No value nests deeper, whatever the configuration says: it bounds every recursion.
inline constexpr std::size_t kMaxDepth = 1024;

// Why reading stopped.
enum class Fault : std::uint8_t {
  none,
  refused,  // by the sink
  malformed,
  truncated,
  trailing_bytes,
  too_deep,
  bad_text,
  bad_number,
  bad_key,
  not_a_list,
  too_many_elements,
};

// Receives one value, piece by piece. Returning false stops the reader. A view lasts for the call.
class Sink {
 public:
  Sink() = default;
  Sink(const Sink&) = delete;
  Sink& operator=(const Sink&) = delete;
  virtual ~Sink() = default;

  virtual bool null() = 0;
  virtual bool boolean(bool value) = 0;
  virtual bool natural(std::uint64_t value) = 0;
  virtual bool negative(std::int64_t value) = 0;
  // An integer that fits neither of the above, in decimal.
  virtual bool big_integer(std::string_view digits) = 0;
  virtual bool real(double value) = 0;
  virtual bool text(std::string_view value) = 0;
  virtual bool binary(std::string_view value) = 0;
  virtual bool begin_list() = 0;
  virtual bool end_list() = 0;
  virtual bool begin_dictionary() = 0;
  virtual bool key(std::string_view name) = 0;
  virtual bool end_dictionary() = 0;

  // Only their own serializer can carry these two, so most sinks stop at them.
  // An extension, or a tag whose content follows.
  virtual bool extension() { return false; }
  // The value that follows is a key, but not a string.
  virtual bool foreign_key() { return false; }
};

template <class S>
bool write_integer(S& sink, std::int64_t value) {
  return value < 0 ? sink.negative(value) : sink.natural(static_cast<std::uint64_t>(value));
}

}  // namespace spillway::wamp
