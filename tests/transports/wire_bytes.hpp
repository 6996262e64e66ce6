// The bytes of handshakes and frames, spelled out independently of the code under test.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

namespace spillway::test {

// The first byte of a WebSocket frame that has its FIN bit.
inline constexpr unsigned kFinal = 0x80;
inline constexpr unsigned kText = 0x81;
inline constexpr unsigned kBinary = 0x82;
inline constexpr unsigned kClose = 0x88;
inline constexpr unsigned kPing = 0x89;
inline constexpr unsigned kPong = 0x8a;

inline std::string octets(std::initializer_list<unsigned> values) {
  std::string bytes;
  for (const unsigned value : values) bytes += static_cast<char>(value);
  return bytes;
}

inline std::string big_endian(std::uint64_t value, std::size_t width) {
  std::string bytes(width, '\0');
  for (; width > 0; value /= 256) bytes[--width] = static_cast<char>(value % 256);
  return bytes;
}

inline std::string websocket_header(unsigned first, std::uint64_t size, unsigned mask_bit) {
  if (size < 126) return octets({first, mask_bit + static_cast<unsigned>(size)});
  if (size < 65536) return octets({first, mask_bit + 126}) + big_endian(size, 2);
  return octets({first, mask_bit + 127}) + big_endian(size, 8);
}

inline std::string client_frame(unsigned first, std::string_view payload) {
  const char* mask = "\x37\xfa\x21\x3d";
  std::string masked(payload);
  char* bytes = masked.data();
  for (std::size_t i = 0; i < payload.size(); ++i) {
    bytes[i] = static_cast<char>(bytes[i] ^ mask[i % 4]);
  }
  return websocket_header(first, payload.size(), 0x80) + mask + masked;
}

inline std::string server_frame(unsigned first, std::string_view payload) {
  return websocket_header(first, payload.size(), 0).append(payload);
}

inline std::string raw_frame(std::string_view payload, unsigned type = 0) {
  return (octets({type}) + big_endian(payload.size(), 3)).append(payload);
}

// `headers` are whole lines.
inline std::string upgrade_request(
    const std::string& headers = "Sec-WebSocket-Protocol: wamp.2.json\r\n") {
  return "GET /any/path?x=1 HTTP/1.1\r\nHost: localhost\r\nUpgrade: websocket\r\n"
         "Connection: Upgrade\r\nSec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n"
         "Sec-WebSocket-Version: 13\r\n" +
         headers + "\r\n";
}

// JSON, and messages of up to 16 MiB.
inline std::string raw_handshake() { return octets({0x7f, 0xf1, 0, 0}); }

// Returns a letter pattern in which a lost, repeated or moved range is detectable.
inline std::string letters(std::size_t size, std::size_t seed = 0) {
  std::string text(size, '\0');
  char* bytes = text.data();
  for (std::size_t i = 0; i < size; ++i) {
    bytes[i] = static_cast<char>('a' + (seed + i + i / 251) % 26);
  }
  return text;
}

inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

}  // namespace spillway::test
