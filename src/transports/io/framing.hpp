// Types shared by the WebSocket and raw-socket codecs. They are values, which any thread may use.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "base/text.hpp"

namespace spillway::transports {

// Which end of a connection this is.
enum class Role : std::uint8_t { server, client };

// From RFC 6455, section 7.4. A raw socket has the same faults, but no way to send their codes.
enum class CloseCode : std::uint16_t {
  normal = 1000,
  going_away = 1001,
  protocol_error = 1002,
  unsupported_data = 1003,
  none = 1005,  // a close frame without a code
  invalid_text = 1007,
  policy_violation = 1008,
  too_large = 1009,
  restart = 1012,
  try_again_later = 1013,
};

// The result of parsing one frame from the front of a buffer.
struct ParsedFrame {
  // `deflated` is a whole message that is still compressed.
  enum class Kind : std::uint8_t {
    incomplete,
    message,
    fragment,
    ping,
    pong,
    close,
    fault,
    deflated
  };

  static ParsedFrame needs(std::size_t size) { return {.size = size}; }
  static ParsedFrame fault(CloseCode code, std::string_view cause) {
    return {.kind = Kind::fault, .code = code, .payload = cause};
  }
  static ParsedFrame not_utf8() {
    return fault(CloseCode::invalid_text, "a text message is not UTF-8");
  }
  static ParsedFrame too_large() {
    return fault(CloseCode::too_large, "a message is larger than the limit");
  }

  Kind kind = Kind::incomplete;
  CloseCode code = CloseCode::none;  // of a close or a fault
  std::size_t size = 0;              // of the frame; while it is incomplete, a lower bound
  std::string_view payload;          // or the reason of a close, or the cause of a fault
};

// Returns the end of what it wrote.
inline char* write_big_endian(char* out, std::uint64_t value, std::size_t width) {
  while (width-- > 0) *out++ = static_cast<char>(value >> (8 * width));
  return out;
}

// The header of an outgoing frame, without a mask.
struct FrameHeader {
  static constexpr std::size_t kMaxSize = 14;  // a WebSocket header plus a batch length

  void push(std::uint64_t value, std::size_t width) {
    end_at(write_big_endian(bytes.data() + size, value, width));
  }
  void end_at(const char* end) { size = static_cast<std::uint8_t>(end - bytes.data()); }
  std::string_view view() const { return {bytes.data(), size}; }

  std::array<char, kMaxSize> bytes{};
  std::uint8_t size = 0;
};

enum class Framing : std::uint8_t { websocket_text, websocket_binary, raw_socket };

// In a batch, a text message is followed by the separator, and a binary one follows its length.
inline constexpr char kBatchSeparator = 0x1e;
// Autobahn for Python reads the specification's "\30" as octal. Neither byte can occur in JSON.
inline constexpr char kAutobahnSeparator = 0x18;
inline constexpr std::size_t kBatchLengthSize = 4;

inline constexpr char kTlsHandshakeRecord = 0x16;

}  // namespace spillway::transports
