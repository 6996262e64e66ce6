// permessage-deflate (RFC 7692) without context takeover: its negotiation, and the compression of
// one message. Any thread may call these, and each keeps its own zlib streams.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "transports/io/framing.hpp"
#include "transports/io/input_buffer.hpp"
#include "wamp/messages/frame.hpp"

namespace spillway::transports {

// A client may ask for 8 too, but zlib cannot keep to that.
inline constexpr std::uint8_t kMinDeflateWindowBits = 9;
inline constexpr std::uint8_t kMaxDeflateWindowBits = 15;

struct DeflateAgreement {
  std::uint8_t window_bits;  // of what the router sends
  std::string response;      // for Sec-WebSocket-Extensions
};

// Accepts the first valid offer in the value of a Sec-WebSocket-Extensions header.
std::optional<DeflateAgreement> negotiate_deflate(std::string_view offers);

// The payload of a compressed message, or null unless that saves an eighth. It ends with the header
// of a stored block, which lacks its length.
FrameRef deflate_message(std::string_view message, std::uint8_t window_bits);

// Returns the message, which lies in `out`, or a fault. It stops as soon as it passes `max_size`.
ParsedFrame inflate_message(std::string_view payload, std::size_t max_size, InputBuffer& out);

}  // namespace spillway::transports
