#include "transports/websocket/websocket_codec.hpp"

#include <bit>
#include <cstring>

#include "base/crypto.hpp"
#include "base/simd.hpp"
#include "base/text.hpp"

namespace spillway::transports {
namespace {

using Kind = ParsedFrame::Kind;
using Opcode = WebSocketCodec::Opcode;

constexpr unsigned kReservedBits = 0x70;
constexpr unsigned kOpcodeBits = 0x0f;
constexpr unsigned kControlBit = 0x08;
constexpr unsigned kMaskedBit = 0x80;
constexpr unsigned kLengthBits = 0x7f;
constexpr std::size_t kStartSize = 2;
constexpr std::size_t kMaskSize = 4;
constexpr std::size_t kCodeSize = 2;
constexpr std::size_t kMaxControlPayload = 125;

ParsedFrame violation(std::string_view cause) {
  return ParsedFrame::fault(CloseCode::protocol_error, cause);
}

// The mask repeated over 16 bytes, rotated for data that starts `offset` bytes into the payload.
Vec16 mask_vector(const char* mask, std::size_t offset) {
  using Words [[gnu::vector_size(kVec16Size)]] = std::uint32_t;
  std::uint32_t word = 0;
  std::memcpy(&word, mask, kMaskSize);
  const auto bits = static_cast<int>(8 * (offset % kMaskSize));
  word = std::rotr(word, std::endian::native == std::endian::little ? bits : -bits);
  return reinterpret_cast<Vec16>(Words{word, word, word, word});
}

// Masks or unmasks. Returns true only if the result is all ASCII, which saves a second pass to
// validate UTF-8.
[[gnu::always_inline]] inline bool apply_mask(char* data, std::size_t size, const char* mask) {
  if (size < kVec16Size) {
    for (std::size_t at = 0; at < size; ++at) data[at] ^= mask[at % kMaskSize];
    return false;
  }
  // The last 16 bytes may overlap the previous block, so they are read first and written last.
  char* const last = data + size - kVec16Size;
  const Vec16 ending = load_vec16(last) ^ mask_vector(mask, size);
  const Vec16 key = mask_vector(mask, 0);
  Vec16 seen = ending;
  for (; data < last; data += kVec16Size) {
    const Vec16 plain = load_vec16(data) ^ key;
    store_vec16(data, plain);
    seen |= plain;
  }
  store_vec16(last, ending);
  return high_bits(seen) == 0;
}

// Other close codes are unassigned, or are reserved and may not appear in a frame.
bool may_be_sent(std::uint64_t code) {
  return (code >= 1000 && code <= 1003) || (code >= 1007 && code <= 1014) ||
         (code >= 3000 && code <= 4999);
}

ParsedFrame take_close(std::string_view payload) {
  if (payload.empty()) return {.kind = Kind::close};
  if (payload.size() < kCodeSize) return violation("a close frame has half a close code");
  const std::uint64_t code = read_big_endian({payload.data(), kCodeSize});
  if (!may_be_sent(code)) return violation("a close frame has a code that may not be sent");
  payload.remove_prefix(kCodeSize);
  if (!is_utf8(payload)) {
    return ParsedFrame::fault(CloseCode::invalid_text, "a close reason is not UTF-8");
  }
  return {.kind = Kind::close, .code = static_cast<CloseCode>(code), .payload = payload};
}

ParsedFrame take_control(Opcode opcode, std::string_view payload) {
  if (opcode == Opcode::close) return take_close(payload);
  return {.kind = opcode == Opcode::ping ? Kind::ping : Kind::pong, .payload = payload};
}

}  // namespace

ParsedFrame WebSocketCodec::parse(std::span<char> bytes) {
  release_message();
  if (bytes.size() < kStartSize) return ParsedFrame::needs(kStartSize);
  const unsigned first = static_cast<std::uint8_t>(bytes[0]);
  const unsigned second = static_cast<std::uint8_t>(bytes[1]);
  const bool is_masked = (second & kMaskedBit) != 0;
  const bool is_whole_message = first == (kFinal | static_cast<unsigned>(data_)) &&
                                is_masked == (role_ == Role::server) && !in_fragments_;
  if (!is_whole_message) {
    if (const ParsedFrame start = check_start(first, second); start.kind == Kind::fault)
      return start;
  }

  std::uint64_t length = second & kLengthBits;
  std::size_t mask_at = kStartSize;
  if (length >= kLength16) {
    const bool is_short = length == kLength16;
    mask_at += is_short ? 2 : 8;
    if (bytes.size() < mask_at) return ParsedFrame::needs(mask_at);
    length = is_short ? read_big_endian({&bytes[kStartSize], 2})
                      : read_big_endian({&bytes[kStartSize], 8});
    if (length < (is_short ? kLength16 : UINT16_MAX + 1U)) {
      return violation("a frame's length is not in its shortest form");
    }
    if (length > INT64_MAX) return violation("a frame's length has its highest bit set");
  }
  const bool is_control = (first & kControlBit) != 0;
  if (!is_control && length > max_message_ - fragments_.size()) return ParsedFrame::too_large();

  const std::size_t size = mask_at + (is_masked ? kMaskSize : 0) + length;
  if (bytes.size() < size) return ParsedFrame::needs(size);
  char* payload = bytes.data() + (size - length);
  const bool is_ascii = is_masked && apply_mask(payload, length, &bytes[mask_at]);
  if (is_whole_message && (is_ascii || data_ != Opcode::text)) [[likely]] {
    return {.kind = Kind::message, .size = size, .payload = {payload, length}};
  }
  return take(first, {payload, length}, size);
}

[[gnu::noinline]] ParsedFrame WebSocketCodec::take(unsigned first, std::string_view payload,
                                                   std::size_t frame_size) {
  if ((first & kControlBit) == 0 && !in_fragments_) is_deflated_ = (first & kDeflatedBit) != 0;
  ParsedFrame frame = (first & kControlBit) != 0
                          ? take_control(static_cast<Opcode>(first & kOpcodeBits), payload)
                          : take_data(payload, (first & kFinal) != 0);
  frame.size = frame_size;
  return frame;
}

// Checks a frame's first two bytes for protocol errors.
[[gnu::noinline]] ParsedFrame WebSocketCodec::check_start(unsigned first, unsigned second) {
  const bool may_be_deflated = accepts_deflated_ && (first & kControlBit) == 0 && !in_fragments_;
  if (may_be_deflated) first &= ~unsigned{kDeflatedBit};
  if ((first & kReservedBits) != 0) return violation("a frame has a reserved bit set");
  if (const bool is_masked = (second & kMaskedBit) != 0; is_masked != (role_ == Role::server)) {
    return violation(is_masked ? "a frame is masked" : "a frame is not masked");
  }
  switch (const auto opcode = static_cast<Opcode>(first & kOpcodeBits)) {
    case Opcode::text:
    case Opcode::binary:
      if (in_fragments_) return violation("a message starts inside a fragmented one");
      if (role_ == Role::client) data_ = opcode;
      if (opcode == data_) return {};
      return ParsedFrame::fault(CloseCode::unsupported_data,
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
      if ((second & kLengthBits) > kMaxControlPayload) {
        return violation("a control frame is longer than 125 bytes");
      }
      return {};
  }
  return violation("a frame has a reserved opcode");
}

ParsedFrame WebSocketCodec::take_data(std::string_view payload, bool is_final) {
  if (in_fragments_ || !is_final) {
    fragments_.append(payload);
    in_fragments_ = !is_final;
    if (in_fragments_) return {.kind = Kind::fragment};
    payload = {fragments_.bytes().data(), fragments_.size()};
  }
  if (is_deflated_) return {.kind = Kind::deflated, .payload = payload};
  if (data_ == Opcode::text && !is_utf8(payload)) return ParsedFrame::not_utf8();
  return {.kind = Kind::message, .payload = payload};
}

void WebSocketCodec::append_masked(std::string& out, FrameHeader header, std::string_view payload) {
  // Keys are drawn in bulk, because each call to OpenSSL costs more than a small frame.
  thread_local std::string keys;
  if (keys.empty()) keys = crypto::random_bytes(1024 * kMaskSize);
  header.bytes[1] = static_cast<char>(static_cast<std::uint8_t>(header.bytes[1]) | kMaskedBit);
  out.append(header.view()).append(keys, keys.size() - kMaskSize).append(payload);
  keys.resize(keys.size() - kMaskSize);
  char* const data = out.data() + (out.size() - payload.size());
  apply_mask(data, payload.size(), data - kMaskSize);
}

std::string WebSocketCodec::close_payload(CloseCode code, std::string_view reason) {
  if (code == CloseCode::none) return {};
  FrameHeader start;
  start.push(static_cast<std::uint16_t>(code), kCodeSize);
  return std::string(start.view()).append(reason.substr(0, kMaxControlPayload - kCodeSize));
}

}  // namespace spillway::transports
