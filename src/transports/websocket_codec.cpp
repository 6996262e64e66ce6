#include "transports/websocket_codec.hpp"

#include <bit>
#include <cstring>

#include "wamp/lanes.hpp"
#include "wamp/text.hpp"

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

// The mask in every four lanes, as it falls on bytes that start `offset` into the payload.
wamp::Lanes mask_lanes(const char* mask, std::size_t offset) {
  using Words [[gnu::vector_size(wamp::kLanes)]] = std::uint32_t;
  std::uint32_t word = 0;
  std::memcpy(&word, mask, kMaskSize);
  const auto bits = static_cast<int>(8 * (offset % kMaskSize));
  word = std::rotr(word, std::endian::native == std::endian::little ? bits : -bits);
  return reinterpret_cast<wamp::Lanes>(Words{word, word, word, word});
}

// True only if the result is all ASCII, which saves reading it again to check it as UTF-8.
bool unmask(char* data, std::size_t size, const char* mask) {
  if (size < wamp::kLanes) {
    for (std::size_t at = 0; at < size; ++at) data[at] ^= mask[at % kMaskSize];
    return false;
  }
  // The last lanes may overlap those before them, and so are read first and written last.
  char* const last = data + size - wamp::kLanes;
  const wamp::Lanes ending = wamp::load_lanes(last) ^ mask_lanes(mask, size);
  const wamp::Lanes key = mask_lanes(mask, 0);
  wamp::Lanes seen = ending;
  for (; data < last; data += wamp::kLanes) {
    const wamp::Lanes plain = wamp::load_lanes(data) ^ key;
    wamp::store_lanes(data, plain);
    seen |= plain;
  }
  wamp::store_lanes(last, ending);
  return wamp::high_bits(seen) == 0;
}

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
  if (!wamp::is_utf8(payload)) {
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
  const bool is_whole_message = first == (kFinal | static_cast<unsigned>(data_)) &&
                                (second & kMaskedBit) != 0 && !in_fragments_;
  if (!is_whole_message) {
    if (const Incoming start = check_start(first, second); start.kind == Kind::fault) return start;
  }

  std::uint64_t length = second & kLengthBits;
  std::size_t mask_at = kStartSize;
  if (length >= kLength16) {
    const bool is_short = length == kLength16;
    mask_at += is_short ? 2 : 8;
    if (bytes.size() < mask_at) return Incoming::needs(mask_at);
    length =
        is_short ? read_big_endian(&bytes[kStartSize], 2) : read_big_endian(&bytes[kStartSize], 8);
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
  const bool is_ascii = unmask(payload, length, &bytes[mask_at]);
  if (is_whole_message && (is_ascii || data_ != Opcode::text)) [[likely]] {
    return {.kind = Kind::message, .size = size, .payload = {payload, length}};
  }
  return take(first, {payload, length}, size);
}

[[gnu::noinline]] Incoming WebSocketCodec::take(unsigned first, std::string_view payload,
                                                std::size_t frame_size) {
  Incoming frame = (first & kControlBit) != 0
                       ? take_control(static_cast<Opcode>(first & kOpcodeBits), payload)
                       : take_data(payload, (first & kFinal) != 0);
  frame.size = frame_size;
  return frame;
}

// The faults that show in a frame's first two bytes.
[[gnu::noinline]] Incoming WebSocketCodec::check_start(unsigned first, unsigned second) const {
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
  if (data_ == Opcode::text && !wamp::is_utf8(payload)) {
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
