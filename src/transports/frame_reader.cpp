#include "transports/frame_reader.hpp"

#include <algorithm>
#include <utility>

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
  return tail_.empty() ? next_in_place(input) : continue_tail(input);
}

Incoming FrameReader::next_in_place(std::span<char>& input) {
  Incoming frame = parse(input);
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
[[gnu::noinline]] Incoming FrameReader::continue_tail(std::span<char>& input) {
  if (std::exchange(tail_is_spent_, false)) {
    std::string().swap(tail_);
    return next_in_place(input);
  }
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
