#include <algorithm>
#include <bit>

#include "transports/handshake.hpp"
#include "transports/rawsocket/raw_socket_codec.hpp"
#include "wamp/messages/serializer.hpp"

namespace spillway::transports {
namespace {

constexpr std::size_t kRequestSize = 4;
constexpr std::size_t kMinMessageLimit = 512;

std::string handshake_with(unsigned high, unsigned low) {
  return {kRawSocketMagic, static_cast<char>(high << 4 | low), 0, 0};
}

bool may_start_http(char first) { return first >= 'A' && first <= 'Z'; }

unsigned code_of(Serializer serializer) {
  return static_cast<unsigned>(wamp::index_of(serializer) + 1);
}

std::string refusal_message(unsigned code) {
  switch (static_cast<RawSocketError>(code)) {
    case RawSocketError::serializer:
      return "the router does not support the serializer";
    case RawSocketError::message_size:
      return "the router does not accept the message size";
    case RawSocketError::too_many_connections:
      return "the router has reached its limit of connections";
    default:
      return "the router refused the handshake with code " + std::to_string(code);
  }
}

}  // namespace

HandshakeResult refuse(RawSocketError error, std::string cause) {
  return {.reply = handshake_with(static_cast<unsigned>(error), 0), .cause = std::move(cause)};
}

HandshakeResult refuse_plain_text(char first) {
  std::string cause = "this is plain text, but the port serves TLS";
  if (may_start_http(first)) return refuse(HttpError::bad_request, std::move(cause));
  return {.cause = std::move(cause)};
}

std::optional<HandshakeResult> handle_raw_socket_handshake(std::string_view received,
                                                           std::size_t max_message) {
  if (received.empty()) return std::nullopt;
  if (may_start_http(received[0])) {
    return refuse(HttpError::bad_request,
                  "this looks like HTTP or WebSocket, but the port serves WAMP raw sockets");
  }
  if (received[0] == kTlsHandshakeRecord) {
    return HandshakeResult{.cause = "this looks like TLS, but the port serves plain tcp://"};
  }
  if (received[0] != kRawSocketMagic) {
    return HandshakeResult{.cause = "the first byte is not that of a raw-socket handshake"};
  }
  if (received.size() < kRequestSize) return std::nullopt;
  if (received[2] != 0 || received[3] != 0) {
    return refuse(RawSocketError::reserved_bits, "the handshake has a reserved bit set");
  }
  const unsigned requested = static_cast<std::uint8_t>(received[1]);
  const unsigned serializer = requested & 0x0f;
  if (serializer == 0 || serializer > wamp::kSerializers.size()) {
    return refuse(RawSocketError::serializer,
                  "raw-socket serializer " + std::to_string(serializer) + " is not supported");
  }

  // Only a power of two can be announced.
  const std::size_t announced =
      std::bit_floor(std::clamp(max_message, kMinMessageLimit, RawSocketCodec::kMaxMessageSize));
  const auto exponent = static_cast<unsigned>(std::countr_zero(announced / kMinMessageLimit));
  return HandshakeResult{
      .reply = handshake_with(exponent, serializer),
      .negotiated = NegotiatedOptions{.framing = Framing::raw_socket,
                                      .serializer = wamp::kSerializers[serializer - 1],
                                      .max_incoming = std::min(announced, max_message),
                                      .max_outgoing = kMinMessageLimit << (requested >> 4)},
      .request_size = kRequestSize};
}

std::string raw_socket_request(Serializer serializer) {
  return handshake_with(0x0f, code_of(serializer));  // accepts 16 MiB
}

std::optional<HandshakeResult> handle_raw_socket_reply(std::string_view received,
                                                       Serializer serializer) {
  if (received.size() < kRequestSize) return std::nullopt;
  if (received[0] != kRawSocketMagic)
    return HandshakeResult{.cause = "it is not a WAMP raw socket"};
  const unsigned answer = static_cast<std::uint8_t>(received[1]);
  if ((answer & 0x0f) == 0) return HandshakeResult{.cause = refusal_message(answer >> 4)};
  if ((answer & 0x0f) != code_of(serializer)) {
    return HandshakeResult{.cause = "the router answered with another serializer"};
  }
  return HandshakeResult{
      .negotiated = NegotiatedOptions{.framing = Framing::raw_socket,
                                      .serializer = serializer,
                                      .max_incoming = RawSocketCodec::kMaxMessageSize,
                                      .max_outgoing = kMinMessageLimit << (answer >> 4),
                                      .role = Role::client},
      .request_size = kRequestSize};
}

}  // namespace spillway::transports
