// FrameWriter's path for a WebSocket with permessage-deflate. Whatever surrounds a frame's
// compressed bytes in its message goes into stored blocks, so that all recipients can share those.
#include <algorithm>
#include <array>

#include "transports/io/frame_writer.hpp"
#include "transports/websocket/websocket_codec.hpp"

namespace spillway::transports {
namespace {

// A larger message is sent in place, so that a partial write copies little.
constexpr std::size_t kMaxGatheredMessage = std::size_t{32} << 10;

// Each completes the stored block that the compressed bytes have begun, and begins the last one.
constexpr std::string_view kDeflatedSeparator("\x01\x00\xfe\xff\x1e\x00", 6);
constexpr std::string_view kDeflatedAutobahnSeparator("\x01\x00\xfe\xff\x18\x00", 6);

}  // namespace

std::string_view FrameWriter::deflated_trailer() const {
  if (standalone_trailer().empty()) return {};
  return separator_ == kBatchSeparator ? kDeflatedSeparator : kDeflatedAutobahnSeparator;
}

// A stored block with a binary batch's length, and the head of a frame that has a base.
std::string FrameWriter::deflated_prefix(const Frame& frame) const {
  FrameHeader length;
  if (batched_ && framing_ == Framing::websocket_binary) {
    length.push(frame.size(), kBatchLengthSize);
  }
  const std::string_view head = frame.has_base() ? frame.parts().head : std::string_view();
  const std::size_t size = length.size + head.size();
  if (size == 0) return {};
  std::string block(1, '\0');
  for (const std::size_t byte : {size, size >> 8U, ~size, ~size >> 8U}) {
    block += static_cast<char>(byte);
  }
  return block.append(length.view()).append(head);
}

FrameWriter::Written FrameWriter::write_deflated(ByteStream& stream,
                                                 std::span<const FrameRef> frames,
                                                 std::span<const FrameRef> deflated,
                                                 std::span<char> scratch) {
  std::array<std::size_t, kMaxDeflatedFrames> ends;  // NOLINT(*-member-init): only `count` are read
  std::size_t count = 0;
  std::size_t size = 0;
  for (; count < frames.size(); ++count) {
    const bool is_deflated = deflated[count] != nullptr;
    const FrameRef& body = is_deflated ? deflated[count] : frames[count];
    const std::string prefix = is_deflated ? deflated_prefix(*frames[count]) : std::string();
    const std::string_view trailer = is_deflated ? deflated_trailer() : standalone_trailer();
    const std::size_t payload_size = prefix.size() + body->size() + trailer.size();
    FrameHeader header =
        is_deflated ? header_for(payload_size) : standalone_header_for(body->size());
    if (is_deflated) header.bytes[0] |= WebSocketCodec::kDeflatedBit;

    if (payload_size > kMaxGatheredMessage && count == 0) {
      return write_in_place(
          stream, prefix.empty() ? body : Frame::with_base(prefix, body, body->size(), {}), header);
    }
    if (payload_size > kMaxGatheredMessage || size + header.size + payload_size > scratch.size()) {
      break;
    }
    const auto [head, tail] = body->parts();
    for (const std::string_view part : {header.view(), {prefix}, head, tail, trailer}) {
      size += part.copy(scratch.data() + size, part.size());
    }
    ends[count] = size;
  }

  const std::string_view bytes(scratch.data(), size);
  const IoResult io = stream.write(bytes);
  if (io.bytes == 0) return {0, io};
  const auto* const last = std::lower_bound(ends.data(), ends.data() + count, io.bytes);
  if (*last > io.bytes)
    set_partial(Frame::copy_of(bytes.substr(io.bytes, *last - io.bytes)), {}, 0);
  return {static_cast<std::size_t>(last - ends.data()) + 1, io};
}

}  // namespace spillway::transports
