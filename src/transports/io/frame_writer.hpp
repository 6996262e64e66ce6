// Writes frames to a ByteStream in few system calls, and keeps what a partial write left unsent.
// Not thread-safe.
#pragma once

#include <span>
#include <string>

#include "transports/io/byte_stream.hpp"
#include "transports/io/framing.hpp"
#include "wamp/messages/frame.hpp"

namespace spillway::transports {

class FrameWriter {
 public:
  struct Written {
    std::size_t frames = 0;  // fully or partly sent
    IoResult io;             // `done` only if everything was sent
  };

  explicit FrameWriter(Framing framing, bool batched = false, Role role = Role::server)
      : framing_(framing),
        batched_(batched),
        masked_(role == Role::client && framing != Framing::raw_socket) {}

  // Sets the separator of text batches. It must not change once a message has been sent.
  void set_separator(char separator) { separator_ = separator; }

  // Sends pending output, and then as many of `frames` as fit. `scratch` is used only during the
  // call.
  Written write(ByteStream& stream, std::span<const FrameRef> frames, std::span<char> scratch);
  // For a WebSocket with permessage-deflate, without pending output. Makes one system call, and so
  // may leave some frames. Each goes as it is, unless `deflated` has its DeflateCache result.
  static constexpr std::size_t kMaxDeflatedFrames = 256;
  Written write_deflated(ByteStream& stream, std::span<const FrameRef> frames,
                         std::span<const FrameRef> deflated, std::span<char> scratch);
  // Sends pending output: the rest of a partly written frame, and then the urgent bytes.
  IoResult flush(ByteStream& stream);
  bool has_pending_output() const { return partial_frame_ != nullptr || !urgent_.empty(); }

  // Urgent bytes are sent after a partly written frame, and before all other frames.
  void add_urgent(const FrameHeader& header, std::string_view payload);
  void add_urgent_message(std::string_view message);
  // The urgent bytes that have not started to be sent.
  std::size_t urgent_size() const { return urgent_.size(); }
  void clear_urgent() { std::string().swap(urgent_); }

 private:
  FrameHeader header_for(std::size_t size) const;
  // The header and trailer of a message that is sent on its own.
  FrameHeader standalone_header_for(std::size_t size) const;
  std::string_view standalone_trailer() const;
  std::string deflated_prefix(const Frame& frame) const;
  std::string_view deflated_trailer() const;
  std::string_view partial_trailer() const;
  void set_partial(FrameRef frame, const FrameHeader& header, std::size_t sent);
  Written write_separately(ByteStream& stream, std::span<const FrameRef> frames,
                           std::span<char> scratch);
  Written write_batched_message(ByteStream& stream, std::span<const FrameRef> frames,
                                std::span<char> scratch);
  Written write_masked(ByteStream& stream, std::span<const FrameRef> frames);
  Written write_in_place(ByteStream& stream, const FrameRef& frame, const FrameHeader& header);
  std::size_t note_partial_write(std::span<const FrameRef> frames, std::size_t sent);
  IoResult finish_partial(ByteStream& stream);

  std::string urgent_;
  FrameRef partial_frame_;
  std::size_t partial_sent_ = 0;  // counts the header and the trailer too
  FrameHeader partial_header_;    // empty if the frame's bytes are already framed
  Framing framing_;
  bool batched_;
  bool masked_;
  char separator_ = kBatchSeparator;
};

}  // namespace spillway::transports
