#include "transports/io/frame_writer.hpp"

#include <algorithm>
#include <cstring>

#include "transports/rawsocket/raw_socket_codec.hpp"
#include "transports/websocket/websocket_codec.hpp"

namespace spillway::transports {
namespace {

// A larger frame is sent in place, without a copy.
constexpr std::size_t kMaxCopiedFrameSize = 2048;
constexpr std::size_t kMaxParts = 256;
// The size limit of a batched WebSocket message. A PONG or a GOODBYE must wait for all of a partly
// sent one.
constexpr std::size_t kMaxBatchSize = std::size_t{32} << 10;

iovec part_of(std::string_view bytes) { return {const_cast<char*>(bytes.data()), bytes.size()}; }

[[gnu::always_inline]] inline char* write_header(char* out, Framing framing, std::size_t size) {
  using Opcode = WebSocketCodec::Opcode;
  if (framing == Framing::raw_socket) {
    return RawSocketCodec::write_header(out, RawSocketCodec::Type::message, size);
  }
  const Opcode opcode = framing == Framing::websocket_text ? Opcode::text : Opcode::binary;
  return WebSocketCodec::write_header(out, opcode, size);
}

}  // namespace

FrameHeader FrameWriter::header_for(std::size_t size) const {
  FrameHeader header;
  header.end_at(write_header(header.bytes.data(), framing_, size));
  return header;
}

FrameHeader FrameWriter::standalone_header_for(std::size_t size) const {
  if (!batched_) return header_for(size);
  if (framing_ == Framing::websocket_text) return header_for(size + sizeof separator_);
  FrameHeader header = header_for(kBatchLengthSize + size);
  header.push(size, kBatchLengthSize);
  return header;
}

std::string_view FrameWriter::standalone_trailer() const {
  return {&separator_, batched_ && framing_ == Framing::websocket_text ? 1U : 0U};
}

std::string_view FrameWriter::partial_trailer() const {
  if (partial_header_.size == 0) return {};
  const bool is_deflated = (partial_header_.bytes[0] & WebSocketCodec::kDeflatedBit) != 0;
  return is_deflated ? deflated_trailer() : standalone_trailer();
}

FrameWriter::Written FrameWriter::write(ByteStream& stream, std::span<const FrameRef> frames,
                                        std::span<char> scratch) {
  Written total{.io = flush(stream)};
  if (masked_ && total.io.done()) return write_masked(stream, frames);
  while (total.io.done() && total.frames < frames.size()) {
    const std::span<const FrameRef> rest = frames.subspan(total.frames);
    const Written more = batched_ ? write_batched_message(stream, rest, scratch)
                                  : write_separately(stream, rest, scratch);
    total = {total.frames + more.frames, more.io};
  }
  return total;
}

// Masking changes every byte, so no frame is sent in place. They go out as one pending piece.
FrameWriter::Written FrameWriter::write_masked(ByteStream& stream,
                                               std::span<const FrameRef> frames) {
  for (const FrameRef& frame : frames) add_urgent_message(frame->bytes());
  return {frames.size(), flush(stream)};
}

// Makes one system call. Headers and small frames are copied together into `scratch`, and large
// frames are sent in place.
FrameWriter::Written FrameWriter::write_separately(ByteStream& stream,
                                                   std::span<const FrameRef> frames,
                                                   std::span<char> scratch) {
  std::array<iovec, kMaxParts> parts;  // NOLINT(*-member-init): only `part_count` are read
  const Framing framing = framing_;
  std::size_t part_count = 0;
  std::size_t frame_count = 0;
  std::size_t uncopied = 0;
  char* run = scratch.data();
  char* out = run;
  const char* last_start = run + scratch.size() - FrameHeader::kMaxSize - kMaxCopiedFrameSize;

  while (frame_count < frames.size() && out <= last_start && part_count + 3 <= kMaxParts) {
    const Frame& frame = *frames[frame_count++];
    const std::size_t size = frame.size();
    out = write_header(out, framing, size);
    if (size <= kMaxCopiedFrameSize && !frame.has_base()) {
      std::memcpy(out, frame.bytes().data(), size);
      out += size;
    } else {
      const auto [head, tail] = frame.parts();
      parts[part_count++] = part_of({run, out});
      parts[part_count++] = part_of(head);
      if (!tail.empty()) parts[part_count++] = part_of(tail);
      uncopied += size;
      run = out;
    }
  }
  if (out != run) parts[part_count++] = part_of({run, out});

  const auto copied = static_cast<std::size_t>(out - scratch.data());
  const IoResult io = stream.write({parts.data(), part_count}, copied + uncopied);
  return {io.done() ? frame_count : note_partial_write(frames, io.bytes), io};
}

// Sends one WebSocket message in one system call. The header is written last, when the size is
// known.
FrameWriter::Written FrameWriter::write_batched_message(ByteStream& stream,
                                                        std::span<const FrameRef> frames,
                                                        std::span<char> scratch) {
  char* const body = scratch.data() + FrameHeader::kMaxSize;
  const std::string_view trailer = standalone_trailer();
  std::size_t size = 0;
  std::size_t count = 0;
  const auto append = [&](std::string_view bytes) {
    size += bytes.copy(body + size, bytes.size());
  };
  for (; count < frames.size(); ++count) {
    const Frame& frame = *frames[count];
    if (size + kBatchLengthSize + frame.size() > kMaxBatchSize) break;
    const auto [head, tail] = frame.parts();
    FrameHeader length;
    if (trailer.empty()) length.push(frame.size(), kBatchLengthSize);
    append(length.view());
    append(head);
    if (!tail.empty()) append(tail);
    append(trailer);
  }
  if (count == 0) {
    return write_in_place(stream, frames.front(), standalone_header_for(frames.front()->size()));
  }

  const FrameHeader header = header_for(size);
  header.view().copy(body - header.size, header.size);
  const std::string_view message(body - header.size, header.size + size);
  const IoResult io = stream.write(message);
  if (io.bytes == 0) return {0, io};
  if (io.bytes < message.size()) set_partial(Frame::copy_of(message.substr(io.bytes)), {}, 0);
  return {count, io};
}

// Sends a message of one frame without a copy, because other recipients share it.
FrameWriter::Written FrameWriter::write_in_place(ByteStream& stream, const FrameRef& frame,
                                                 const FrameHeader& header) {
  set_partial(frame, header, 0);
  const IoResult io = finish_partial(stream);
  if (!io.blocked() || io.bytes == 0) partial_frame_.reset();
  return {io.bytes == 0 ? 0U : 1U, io};
}

void FrameWriter::set_partial(FrameRef frame, const FrameHeader& header, std::size_t sent) {
  partial_frame_ = std::move(frame);
  partial_header_ = header;
  partial_sent_ = sent;
}

// Returns how many frames were fully or partly sent, and keeps the partly sent one.
std::size_t FrameWriter::note_partial_write(std::span<const FrameRef> frames, std::size_t sent) {
  std::size_t count = 0;
  while (sent > 0) {
    const FrameRef& frame = frames[count++];
    const FrameHeader header = header_for(frame->size());
    const std::size_t size = header.size + frame->size();
    if (sent < size) {
      set_partial(frame, header, sent);
      break;
    }
    sent -= size;
  }
  return count;
}

IoResult FrameWriter::flush(ByteStream& stream) {
  while (has_pending_output()) {
    if (partial_frame_ == nullptr) {
      set_partial(Frame::copy_of(urgent_), {}, 0);
      clear_urgent();
    }
    const IoResult io = finish_partial(stream);
    if (io.blocked()) return io;
    partial_frame_.reset();
    if (io.ended()) {
      clear_urgent();
      return io;
    }
  }
  return stream.flush();
}

IoResult FrameWriter::finish_partial(ByteStream& stream) {
  std::size_t to_skip = partial_sent_;
  std::size_t size = 0;
  const auto rest_of = [&](std::string_view bytes) {
    const std::size_t skipped = std::min(to_skip, bytes.size());
    to_skip -= skipped;
    size += bytes.size() - skipped;
    return part_of(bytes.substr(skipped));
  };
  const auto [head, tail] = partial_frame_->parts();
  std::array parts{rest_of(partial_header_.view()), rest_of(head), rest_of(tail),
                   rest_of(partial_trailer())};
  const IoResult io = stream.write(parts, size);
  partial_sent_ += io.bytes;
  return io;
}

void FrameWriter::add_urgent(const FrameHeader& header, std::string_view payload) {
  if (masked_) return WebSocketCodec::append_masked(urgent_, header, payload);
  urgent_.append(header.view()).append(payload);
}

void FrameWriter::add_urgent_message(std::string_view message) {
  add_urgent(standalone_header_for(message.size()), message);
  urgent_.append(standalone_trailer());
}

}  // namespace spillway::transports
