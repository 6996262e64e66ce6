// WebSocket framing (RFC 6455), without I/O. Not thread-safe.
#pragma once

#include <span>
#include <string>

#include "transports/io/framing.hpp"
#include "transports/io/input_buffer.hpp"

namespace spillway::transports {

class WebSocketCodec {
 public:
  enum class Opcode : std::uint8_t {
    continuation = 0,
    text = 1,
    binary = 2,
    close = 8,
    ping = 9,
    pong = 10,
  };

  static constexpr char kDeflatedBit = 0x40;  // in a message's first byte

  // `data` is the one kind of message that the serializer allows: text or binary. A client accepts
  // both.
  WebSocketCodec(Opcode data, std::size_t max_message, Role role)
      : max_message_(max_message), data_(data), role_(role) {}

  // Unmasks a whole frame in place, and leaves an incomplete one alone. The payload lasts as long
  // as `bytes`, and until the next call. Nothing may be parsed after a close or a fault.
  ParsedFrame parse(std::span<char> bytes);

  void set_max_message(std::size_t size) { max_message_ = size; }
  // Lets parse() return messages of the kind `deflated`.
  void accept_deflated() { accepts_deflated_ = true; }
  // The bytes of a fragmented message so far.
  std::size_t buffered() const { return fragments_.size(); }
  // Frees the last message, if it came in fragments.
  void release_message() {
    if (!in_fragments_ && !fragments_.empty()) fragments_.clear();
  }

  // Returns the end of what it wrote.
  static char* write_header(char* out, Opcode opcode, std::size_t size) {
    out = write_big_endian(out, kFinal | static_cast<unsigned>(opcode), 1);
    if (size < kLength16) return write_big_endian(out, size, 1);
    if (size <= UINT16_MAX) return write_big_endian(write_big_endian(out, kLength16, 1), size, 2);
    return write_big_endian(write_big_endian(out, kLength64, 1), size, 8);
  }

  static FrameHeader header(Opcode opcode, std::size_t size) {
    FrameHeader header;
    header.end_at(write_header(header.bytes.data(), opcode, size));
    return header;
  }

  // Appends a frame as a client must send it, masked with a random key.
  static void append_masked(std::string& out, FrameHeader header, std::string_view payload);

  // `reason` is ASCII, and is cut to fit.
  static std::string close_payload(CloseCode code, std::string_view reason);

 private:
  static constexpr unsigned kFinal = 0x80;
  static constexpr std::size_t kLength16 = 126;
  static constexpr std::size_t kLength64 = 127;

  ParsedFrame check_start(unsigned first, unsigned second);
  ParsedFrame take(unsigned first, std::string_view payload, std::size_t frame_size);
  ParsedFrame take_data(std::string_view payload, bool is_final);

  InputBuffer fragments_;
  std::size_t max_message_;
  Opcode data_;
  Role role_;
  bool in_fragments_ = false;
  bool accepts_deflated_ = false;
  bool is_deflated_ = false;  // the message that take_data() has
};

}  // namespace spillway::transports
