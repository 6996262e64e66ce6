// What the two frame codecs have in common. These are values, which any thread may use.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace spillway::transports {

// From RFC 6455, section 7.4. A raw socket has the same faults, but no way to send their codes.
enum class CloseCode : std::uint16_t {
  normal = 1000,
  going_away = 1001,
  protocol_error = 1002,
  unsupported_data = 1003,
  none = 1005,  // stands for a close frame without a code
  invalid_text = 1007,
  policy_violation = 1008,
  too_large = 1009,
};

// What a codec found at the front of the bytes that it was given.
struct Incoming {
  enum class Kind : std::uint8_t { incomplete, message, fragment, ping, pong, close, fault };

  static Incoming needs(std::size_t size) { return {.size = size}; }
  static Incoming fault(CloseCode code, std::string_view cause) {
    return {.kind = Kind::fault, .code = code, .payload = cause};
  }
  static Incoming too_large() {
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

// The bytes that go before a payload that the router sends.
struct FrameHeader {
  static constexpr std::size_t kLongest = 14;  // of a WebSocket frame, and a length in its batch

  void push(std::uint64_t value, std::size_t width) {
    end_at(write_big_endian(bytes.data() + size, value, width));
  }
  void end_at(const char* end) { size = static_cast<std::uint8_t>(end - bytes.data()); }
  std::string_view view() const { return {bytes.data(), size}; }

  std::array<char, kLongest> bytes{};
  std::uint8_t size = 0;
};

inline std::uint64_t read_big_endian(const char* bytes, std::size_t width) {
  std::uint64_t value = 0;
  for (std::size_t i = 0; i < width; ++i) value = value << 8 | static_cast<std::uint8_t>(bytes[i]);
  return value;
}

enum class Framing : std::uint8_t { websocket_text, websocket_binary, raw_socket };

// In a batch, a text message is followed by the separator, and a binary one follows its length.
inline constexpr char kBatchSeparator = 0x1e;
// Autobahn for Python takes the specification's "\30" for octal. Neither byte can occur in JSON.
inline constexpr char kAutobahnSeparator = 0x18;
inline constexpr std::size_t kBatchLengthSize = 4;

inline constexpr char kTlsHandshakeRecord = 0x16;

}  // namespace spillway::transports
