#include "transports/frame_writer.hpp"

#include <algorithm>
#include <cstring>

#include "transports/raw_socket_codec.hpp"
#include "transports/websocket_codec.hpp"

namespace spillway::transports {
namespace {

// A larger frame is sent from where it lies.
constexpr std::size_t kLargestCopied = 2048;
constexpr std::size_t kMostParts = 256;

iovec part_of(std::string_view bytes) { return {const_cast<char*>(bytes.data()), bytes.size()}; }

}  // namespace

inline FrameHeader FrameWriter::header_for(std::size_t size) const {
  using Opcode = WebSocketCodec::Opcode;
  if (framing_ == Framing::raw_socket) {
    return RawSocketCodec::header(RawSocketCodec::Type::message, size);
  }
  return WebSocketCodec::header(framing_ == Framing::websocket_text ? Opcode::text : Opcode::binary,
                                size);
}

FrameWriter::Written FrameWriter::write(ByteStream& stream, std::span<const FrameRef> frames,
                                        std::span<char> scratch) {
  Written total{.io = flush(stream)};
  while (total.io.done() && total.frames < frames.size()) {
    const Written batch = write_batch(stream, frames.subspan(total.frames), scratch);
    total = {total.frames + batch.frames, batch.io};
  }
  return total;
}

// One system call. Headers and small frames run together in `scratch`, between the large frames.
FrameWriter::Written FrameWriter::write_batch(ByteStream& stream, std::span<const FrameRef> frames,
                                              std::span<char> scratch) {
  std::array<iovec, kMostParts> parts;  // NOLINT(*-member-init): only `part_count` are read
  std::size_t part_count = 0;
  std::size_t frame_count = 0;
  std::size_t uncopied = 0;
  char* run = scratch.data();
  char* out = run;
  const char* last_start = run + scratch.size() - FrameHeader::kLongest - kLargestCopied;

  while (frame_count < frames.size() && out <= last_start && part_count + 2 <= kMostParts) {
    const std::string_view bytes = frames[frame_count++]->bytes();
    const FrameHeader header = header_for(bytes.size());
    std::memcpy(out, header.bytes.data(), FrameHeader::kLongest);
    out += header.size;
    if (bytes.size() <= kLargestCopied) {
      std::memcpy(out, bytes.data(), bytes.size());
      out += bytes.size();
    } else {
      parts[part_count++] = part_of({run, out});
      parts[part_count++] = part_of(bytes);
      uncopied += bytes.size();
      run = out;
    }
  }
  if (out != run) parts[part_count++] = part_of({run, out});

  const auto copied = static_cast<std::size_t>(out - scratch.data());
  const IoResult io = stream.write({parts.data(), part_count}, copied + uncopied);
  return {io.done() ? frame_count : note_partial_write(frames, io.bytes), io};
}

// Returns how many frames the `sent` bytes touch, and keeps the one that they end in.
std::size_t FrameWriter::note_partial_write(std::span<const FrameRef> frames, std::size_t sent) {
  std::size_t count = 0;
  while (sent > 0) {
    const FrameRef& frame = frames[count++];
    const FrameHeader header = header_for(frame->size());
    const std::size_t size = header.size + frame->size();
    if (sent < size) {
      begun_ = frame;
      begun_header_ = header;
      begun_sent_ = sent;
      break;
    }
    sent -= size;
  }
  return count;
}

IoResult FrameWriter::flush(ByteStream& stream) {
  while (owes()) {
    if (begun_ == nullptr) {
      begun_ = Frame::copy_of(urgent_);
      begun_header_ = {};
      begun_sent_ = 0;
      forget_urgent();
    }
    const IoResult io = finish_begun(stream);
    if (io.blocked()) return io;
    begun_.reset();
    if (io.ended()) {
      forget_urgent();
      return io;
    }
  }
  return {};
}

IoResult FrameWriter::finish_begun(ByteStream& stream) {
  const std::size_t header_sent = std::min<std::size_t>(begun_sent_, begun_header_.size);
  std::array parts{part_of(begun_header_.view().substr(header_sent)),
                   part_of(begun_->bytes().substr(begun_sent_ - header_sent))};
  const IoResult io = stream.write(parts, parts[0].iov_len + parts[1].iov_len);
  begun_sent_ += io.bytes;
  return io;
}

void FrameWriter::add_urgent(const FrameHeader& header, std::string_view payload) {
  urgent_.append(header.view()).append(payload);
}

void FrameWriter::add_urgent_message(std::string_view message) {
  add_urgent(header_for(message.size()), message);
}

}  // namespace spillway::transports
