#include "transports/rawsocket/raw_socket_codec.hpp"

namespace spillway::transports {
namespace {

using Kind = ParsedFrame::Kind;

constexpr std::size_t kHeaderSize = 4;
constexpr unsigned kReservedTypeBits = 0xf0;
constexpr unsigned kTypeBits = 0x07;
constexpr std::array kKindOfType{Kind::message, Kind::ping, Kind::pong};

}  // namespace

ParsedFrame RawSocketCodec::parse(std::span<char> bytes) const {
  if (bytes.size() < kHeaderSize) return ParsedFrame::needs(kHeaderSize);
  const unsigned first = static_cast<std::uint8_t>(bytes[0]);
  if ((first & kReservedTypeBits) != 0) {
    return ParsedFrame::fault(CloseCode::protocol_error, "a frame has a reserved bit set");
  }
  const unsigned type = first & kTypeBits;
  if (type >= kKindOfType.size()) {
    return ParsedFrame::fault(CloseCode::protocol_error, "a frame has a reserved type");
  }
  std::size_t length = read_big_endian({&bytes[1], kHeaderSize - 1});
  if ((first & kExtraLengthBit) != 0) length += kMaxMessageSize;
  if (length > max_message_ || length > kMaxMessageSize) return ParsedFrame::too_large();

  const std::size_t size = kHeaderSize + length;
  if (bytes.size() < size) return ParsedFrame::needs(size);
  return {.kind = kKindOfType[type], .size = size, .payload = {bytes.data() + kHeaderSize, length}};
}

}  // namespace spillway::transports
