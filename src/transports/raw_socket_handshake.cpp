#include <algorithm>
#include <bit>

#include "transports/handshake.hpp"
#include "transports/raw_socket_codec.hpp"
#include "wamp/serializer.hpp"

namespace spillway::transports {
namespace {

constexpr std::size_t kRequestSize = 4;
constexpr std::size_t kSmallestLimit = 512;

std::string reply_with(unsigned high, unsigned low) {
  return {kRawSocketMagic, static_cast<char>(high << 4 | low), 0, 0};
}

bool may_start_http(char first) { return first >= 'A' && first <= 'Z'; }

}  // namespace

HandshakeAnswer refuse(RawSocketRefusal error, std::string cause) {
  return {.reply = reply_with(static_cast<unsigned>(error), 0), .cause = std::move(cause)};
}

HandshakeAnswer refuse_plain_text(char first) {
  std::string cause = "this is plain text, but the port serves TLS";
  if (may_start_http(first)) return refuse(HttpRefusal::bad_request, std::move(cause));
  return {.cause = std::move(cause)};
}

std::optional<HandshakeAnswer> answer_raw_socket(std::string_view received,
                                                 std::size_t max_message) {
  if (received.empty()) return std::nullopt;
  if (may_start_http(received[0])) {
    return refuse(HttpRefusal::bad_request,
                  "this looks like HTTP or WebSocket, but the port serves WAMP raw sockets");
  }
  if (received[0] == kTlsHandshakeRecord) {
    return HandshakeAnswer{.cause = "this looks like TLS, but the port serves plain tcp://"};
  }
  if (received[0] != kRawSocketMagic) {
    return HandshakeAnswer{.cause = "the first byte is not that of a raw-socket handshake"};
  }
  if (received.size() < kRequestSize) return std::nullopt;
  if (received[2] != 0 || received[3] != 0) {
    return refuse(RawSocketRefusal::reserved_bits, "the handshake has a reserved bit set");
  }
  const unsigned wishes = static_cast<std::uint8_t>(received[1]);
  const unsigned serializer = wishes & 0x0f;
  if (serializer == 0 || serializer > wamp::kSerializers.size()) {
    return refuse(RawSocketRefusal::serializer,
                  "raw-socket serializer " + std::to_string(serializer) + " is not supported");
  }

  // Only a power of two can be announced.
  const std::size_t announced =
      std::bit_floor(std::clamp(max_message, kSmallestLimit, RawSocketCodec::kLargestMessage));
  const auto exponent = static_cast<unsigned>(std::countr_zero(announced / kSmallestLimit));
  return HandshakeAnswer{.reply = reply_with(exponent, serializer),
                         .terms = Terms{.framing = Framing::raw_socket,
                                        .serializer = wamp::kSerializers[serializer - 1],
                                        .max_incoming = std::min(announced, max_message),
                                        .max_outgoing = kSmallestLimit << (wishes >> 4)},
                         .request_size = kRequestSize};
}

}  // namespace spillway::transports
