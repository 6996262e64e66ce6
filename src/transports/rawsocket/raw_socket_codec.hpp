// WAMP's raw-socket framing, without I/O. It has no state, so any thread may use it.
#pragma once

#include <span>

#include "transports/io/framing.hpp"

namespace spillway::transports {

class RawSocketCodec {
 public:
  enum class Type : std::uint8_t { message = 0, ping = 1, pong = 2 };

  // The largest length that a header can express, and the only one that uses the 25th bit.
  static constexpr std::size_t kMaxMessageSize = std::size_t{1} << 24;

  explicit RawSocketCodec(std::size_t max_message) : max_message_(max_message) {}

  // The payload lasts as long as `bytes`. Nothing may be parsed after a fault.
  ParsedFrame parse(std::span<char> bytes) const;
  void set_max_message(std::size_t size) { max_message_ = size; }

  // Returns the end of what it wrote.
  static char* write_header(char* out, Type type, std::size_t size) {
    const unsigned first =
        static_cast<unsigned>(type) | (size == kMaxMessageSize ? kExtraLengthBit : 0);
    return write_big_endian(write_big_endian(out, first, 1), size, 3);
  }

  static FrameHeader header(Type type, std::size_t size) {
    FrameHeader header;
    header.end_at(write_header(header.bytes.data(), type, size));
    return header;
  }

 private:
  static constexpr unsigned kExtraLengthBit = 0x08;

  std::size_t max_message_;
};

}  // namespace spillway::transports
