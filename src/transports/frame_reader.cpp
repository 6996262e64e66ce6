#include "transports/frame_reader.hpp"

#include <algorithm>

namespace spillway::transports {
namespace {

std::variant<WebSocketCodec, RawSocketCodec> codec_for(Framing framing, std::size_t max_message) {
  using Opcode = WebSocketCodec::Opcode;
  if (framing == Framing::raw_socket) return RawSocketCodec(max_message);
  return WebSocketCodec(framing == Framing::websocket_text ? Opcode::text : Opcode::binary,
                        max_message);
}

}  // namespace

FrameReader::FrameReader(Framing framing, std::size_t max_message)
    : codec_(codec_for(framing, max_message)) {}

Incoming FrameReader::next(std::span<char>& input) {
  if (tail_is_spent_) {
    std::string().swap(tail_);
    tail_is_spent_ = false;
  }
  if (!tail_.empty()) return continue_tail(input);

  const Incoming frame = parse(input);
  if (frame.kind == Incoming::Kind::incomplete) {
    if (!input.empty()) tail_.assign(input.data(), input.size());
    input = {};
  } else {
    input = input.subspan(frame.size);
  }
  return frame;
}

Incoming FrameReader::parse(std::span<char> bytes) {
  return std::visit([bytes](auto& codec) { return codec.parse(bytes); }, codec_);
}

// Copies only what that one frame lacks, so that the frames behind it stay in place.
Incoming FrameReader::continue_tail(std::span<char>& input) {
  Incoming frame = parse(tail_);
  while (frame.kind == Incoming::Kind::incomplete && !input.empty()) {
    const std::size_t count = std::min(frame.size - tail_.size(), input.size());
    tail_.append(input.data(), count);
    input = input.subspan(count);
    frame = parse(tail_);
  }
  tail_is_spent_ = frame.kind != Incoming::Kind::incomplete;
  return frame;
}

}  // namespace spillway::transports
