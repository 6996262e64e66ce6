#include "transports/io/frame_reader.hpp"

#include <algorithm>
#include <utility>

namespace spillway::transports {
namespace {

std::variant<WebSocketCodec, RawSocketCodec> codec_for(Framing framing, std::size_t max_message,
                                                       Role role) {
  using Opcode = WebSocketCodec::Opcode;
  if (framing == Framing::raw_socket) return RawSocketCodec(max_message);
  return WebSocketCodec(framing == Framing::websocket_text ? Opcode::text : Opcode::binary,
                        max_message, role);
}

}  // namespace

FrameReader::FrameReader(Framing framing, std::size_t max_message, Role role)
    : codec_(codec_for(framing, max_message, role)) {}

ParsedFrame FrameReader::next(std::span<char>& input) {
  return partial_.empty() ? next_in_place(input) : continue_partial(input);
}

std::optional<std::size_t> FrameReader::unfinished_size() {
  if (buffered_fragments() > 0) return std::nullopt;
  return parse(partial_.bytes()).size;
}

void FrameReader::release_message() {
  if (std::exchange(partial_consumed_, false)) partial_.clear();
  if (auto* websocket = std::get_if<WebSocketCodec>(&codec_)) websocket->release_message();
}

std::size_t FrameReader::buffered_fragments() const {
  const auto* websocket = std::get_if<WebSocketCodec>(&codec_);
  return websocket == nullptr ? 0 : websocket->buffered();
}

ParsedFrame FrameReader::next_in_place(std::span<char>& input) {
  ParsedFrame frame = parse(input);
  if (frame.kind == ParsedFrame::Kind::incomplete) {
    if (!input.empty()) partial_.append({input.data(), input.size()});
    input = {};
  } else {
    input = input.subspan(frame.size);
  }
  return frame;
}

ParsedFrame FrameReader::parse(std::span<char> bytes) {
  return std::visit([bytes](auto& codec) { return codec.parse(bytes); }, codec_);
}

// Copies only the bytes that complete the partial frame, so that later frames are parsed in place.
[[gnu::noinline]] ParsedFrame FrameReader::continue_partial(std::span<char>& input) {
  if (std::exchange(partial_consumed_, false)) {
    partial_.clear();
    return next_in_place(input);
  }
  ParsedFrame frame = parse(partial_.bytes());
  while (frame.kind == ParsedFrame::Kind::incomplete && !input.empty()) {
    const std::size_t count = std::min(frame.size - partial_.size(), input.size());
    partial_.append({input.data(), count});
    input = input.subspan(count);
    frame = parse(partial_.bytes());
  }
  partial_consumed_ = frame.kind != ParsedFrame::Kind::incomplete;
  return frame;
}

}  // namespace spillway::transports
