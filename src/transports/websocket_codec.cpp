#include "transports/websocket_codec.hpp"

#include <simdjson.h>

#include <cstring>

namespace spillway::transports {
namespace {

using Kind = Incoming::Kind;
using Opcode = WebSocketCodec::Opcode;

constexpr unsigned kReservedBits = 0x70;
constexpr unsigned kOpcodeBits = 0x0f;
constexpr unsigned kControlBit = 0x08;
constexpr unsigned kMaskedBit = 0x80;
constexpr unsigned kLengthBits = 0x7f;
constexpr std::size_t kStartSize = 2;
constexpr std::size_t kMaskSize = 4;
constexpr std::size_t kCodeSize = 2;
constexpr std::size_t kLongestControl = 125;

Incoming violation(std::string_view cause) {
  return Incoming::fault(CloseCode::protocol_error, cause);
}

void unmask(char* data, std::size_t size, const char* mask) {
  std::uint32_t half = 0;
  std::memcpy(&half, mask, kMaskSize);
  const std::uint64_t wide_mask = std::uint64_t{half} << 32 | half;
  std::size_t at = 0;
  for (std::uint64_t word = 0; at + sizeof word <= size; at += sizeof word) {
    std::memcpy(&word, data + at, sizeof word);
    word ^= wide_mask;
    std::memcpy(data + at, &word, sizeof word);
  }
  for (; at < size; ++at) data[at] = static_cast<char>(data[at] ^ mask[at % kMaskSize]);
}

bool is_utf8(std::string_view text) { return text.empty() || simdjson::validate_utf8(text); }

// The others are unassigned, or stand for conditions that no frame may carry.
bool may_be_sent(std::uint64_t code) {
  return (code >= 1000 && code <= 1003) || (code >= 1007 && code <= 1014) ||
         (code >= 3000 && code <= 4999);
}

Incoming take_close(std::string_view payload) {
  if (payload.empty()) return {.kind = Kind::close};
  if (payload.size() < kCodeSize) return violation("a close frame has half a close code");
  const std::uint64_t code = read_big_endian(payload.data(), kCodeSize);
  if (!may_be_sent(code)) return violation("a close frame has a code that may not be sent");
  payload.remove_prefix(kCodeSize);
  if (!is_utf8(payload)) {
    return Incoming::fault(CloseCode::invalid_text, "a close reason is not UTF-8");
  }
  return {.kind = Kind::close, .code = static_cast<CloseCode>(code), .payload = payload};
}

Incoming take_control(Opcode opcode, std::string_view payload) {
  if (opcode == Opcode::close) return take_close(payload);
  return {.kind = opcode == Opcode::ping ? Kind::ping : Kind::pong, .payload = payload};
}

}  // namespace

Incoming WebSocketCodec::parse(std::span<char> bytes) {
  if (!in_fragments_ && !fragments_.empty()) std::string().swap(fragments_);

  if (bytes.size() < kStartSize) return Incoming::needs(kStartSize);
  const unsigned first = static_cast<std::uint8_t>(bytes[0]);
  const unsigned second = static_cast<std::uint8_t>(bytes[1]);
  if (const Incoming start = check_start(first, second); start.kind == Kind::fault) return start;

  std::uint64_t length = second & kLengthBits;
  std::size_t mask_at = kStartSize;
  if (length >= kLength16) {
    const bool is_short = length == kLength16;
    mask_at += is_short ? 2 : 8;
    if (bytes.size() < mask_at) return Incoming::needs(mask_at);
    length = read_big_endian(&bytes[kStartSize], mask_at - kStartSize);
    if (length < (is_short ? kLength16 : UINT16_MAX + 1U)) {
      return violation("a frame's length is not in its shortest form");
    }
    if (length > INT64_MAX) return violation("a frame's length has its highest bit set");
  }
  const bool is_control = (first & kControlBit) != 0;
  if (!is_control && length > max_message_ - fragments_.size()) return Incoming::too_large();

  const std::size_t size = mask_at + kMaskSize + length;
  if (bytes.size() < size) return Incoming::needs(size);
  char* payload = bytes.data() + mask_at + kMaskSize;
  unmask(payload, length, &bytes[mask_at]);
  Incoming frame = is_control
                       ? take_control(static_cast<Opcode>(first & kOpcodeBits), {payload, length})
                       : take_data({payload, length}, (first & kFinal) != 0);
  frame.size = size;
  return frame;
}

// The faults that show in a frame's first two bytes.
Incoming WebSocketCodec::check_start(unsigned first, unsigned second) const {
  if ((first & kReservedBits) != 0) return violation("a frame has a reserved bit set");
  if ((second & kMaskedBit) == 0) return violation("a frame is not masked");
  switch (const auto opcode = static_cast<Opcode>(first & kOpcodeBits)) {
    case Opcode::text:
    case Opcode::binary:
      if (in_fragments_) return violation("a message starts inside a fragmented one");
      if (opcode == data_) return {};
      return Incoming::fault(CloseCode::unsupported_data,
                             opcode == Opcode::text
                                 ? "the serializer needs binary messages, and this one is text"
                                 : "the serializer needs text messages, and this one is binary");
    case Opcode::continuation:
      if (!in_fragments_) return violation("a continuation frame has no message to continue");
      return {};
    case Opcode::close:
    case Opcode::ping:
    case Opcode::pong:
      if ((first & kFinal) == 0) return violation("a control frame is fragmented");
      if ((second & kLengthBits) > kLongestControl) {
        return violation("a control frame is longer than 125 bytes");
      }
      return {};
  }
  return violation("a frame has a reserved opcode");
}

Incoming WebSocketCodec::take_data(std::string_view payload, bool is_final) {
  if (in_fragments_ || !is_final) {
    fragments_.append(payload);
    in_fragments_ = !is_final;
    if (in_fragments_) return {.kind = Kind::fragment};
    payload = fragments_;
  }
  if (data_ == Opcode::text && !is_utf8(payload)) {
    return Incoming::fault(CloseCode::invalid_text, "a text message is not UTF-8");
  }
  return {.kind = Kind::message, .payload = payload};
}

std::string WebSocketCodec::close_payload(CloseCode code, std::string_view reason) {
  if (code == CloseCode::none) return {};
  FrameHeader start;
  start.push(static_cast<std::uint16_t>(code), kCodeSize);
  return std::string(start.view()).append(reason.substr(0, kLongestControl - kCodeSize));
}

}  // namespace spillway::transports
