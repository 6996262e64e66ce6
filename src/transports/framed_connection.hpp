// A socket after its handshake, with its framing state. The router and the client share this read
// and write path, for WebSocket and raw socket alike. It is not tied to an event loop, and is not
// thread-safe.
#pragma once

#include <memory>
#include <utility>

#include "transports/handshake.hpp"
#include "transports/io/frame_reader.hpp"
#include "transports/io/frame_writer.hpp"
#include "transports/io/linger.hpp"
#include "transports/websocket/batch_reader.hpp"
#include "transports/websocket/deflate_cache.hpp"

namespace spillway::transports {

class FramedConnection {
 public:
  // `reply` is the router's reply to the handshake, which is sent first.
  FramedConnection(ByteStream stream, const NegotiatedOptions& negotiated, std::string_view reply);

  ByteStream& stream() { return stream_; }
  const ByteStream& stream() const { return stream_; }
  FrameWriter& writer() { return writer_; }
  const FrameWriter& writer() const { return writer_; }
  bool is_websocket() const { return is_websocket_; }

  // Call it before the first frame, on a WebSocket that has agreed to permessage-deflate.
  void enable_deflate(std::uint8_t window_bits, std::shared_ptr<DeflateCache> cache);

  // Like FrameWriter::write(). `loop` is the caller's.
  FrameWriter::Written write(std::span<const FrameRef> frames, EventLoop& loop) {
    if (deflate_) [[unlikely]] {
      return write_with_deflate(frames, loop);
    }
    return writer_.write(stream_, frames, loop.write_buffer());
  }

  // Like FrameReader::next(), but returns only a message, a close, a fault or incomplete. It
  // answers pings by queueing pongs in the writer.
  ParsedFrame next(std::span<char>& input) {
    return batch_ ? next_of_batch(input) : next_unbatched(input);
  }
  // Copies the rest of the current batch, so that next() can continue after the input is gone.
  void keep_batch() {
    if (batch_) batch_->keep_rest();
  }
  // Call it only between messages.
  void set_max_incoming(std::size_t size) { reader_.set_max_message(max_incoming_ = size); }
  bool has_batch_rest() const { return batch_ && batch_->has_rest(); }
  // Call it to stop after a message. It keeps what next() still needs, and frees the rest.
  void suspend_input();
  // Frees all input. Nothing may be read after this.
  void discard_input();
  std::size_t buffered_input() const {
    return reader_.buffered() + (batch_ ? batch_->kept_size() : 0) + inflated_size();
  }
  // Of the last message, while it is held.
  std::size_t inflated_size() const { return deflate_ ? deflate_->inflated.size() : 0; }
  // True once each time that as much has been inflated as one plain read can bring.
  bool has_inflated_a_read() {
    return deflate_ && deflate_->recent_bytes >= EventLoop::kBufferSize &&
           std::exchange(deflate_->recent_bytes, 0) > 0;
  }
  // The most that the unfinished message can take.
  std::size_t unfinished_size() { return reader_.unfinished_size().value_or(max_incoming_); }
  std::string cause_of(const ParsedFrame& close_or_fault) const;

  bool has_pending_output() const {
    return writer_.has_pending_output() || stream_.has_pending_output();
  }
  // Whether reading must pause for the writer. A raw socket must be sent every PONG, so they
  // accumulate if the client does not read.
  bool output_over_limit() const;

  void add_ping(std::string_view payload = {});
  // Makes next() return pongs too.
  void report_pongs() { reports_pongs_ = true; }
  // Does nothing on a raw socket, which has no close frame.
  void add_close(CloseCode code, std::string_view reason);

  // Moves the stream and the writer into a Linger. The last payload that was read stays valid.
  std::unique_ptr<Linger> linger(EventLoop& loop, Linger::Until until,
                                 std::function<void()> on_closed);

 private:
  struct Deflate {
    std::uint8_t window_bits;
    std::shared_ptr<DeflateCache> cache;
    InputBuffer inflated;
    std::size_t recent_bytes = 0;
  };

  FrameWriter::Written write_with_deflate(std::span<const FrameRef> frames, EventLoop& loop);
  ParsedFrame inflate(std::string_view payload);
  ParsedFrame next_unbatched(std::span<char>& input);
  ParsedFrame next_of_batch(std::span<char>& input);
  // Handles pings, pongs and fragments, starting with `frame`, until `frame` is of another kind.
  void skip_control_frames(ParsedFrame& frame, std::span<char>& input);
  void add_pong(std::string_view payload);

  ByteStream stream_;
  FrameReader reader_;
  std::unique_ptr<BatchReader> batch_;  // null unless the subprotocol is batched
  std::unique_ptr<Deflate> deflate_;    // null without permessage-deflate
  FrameWriter writer_;
  std::size_t max_incoming_;
  std::size_t max_outgoing_;
  bool is_websocket_;
  bool is_text_;
  bool reports_pongs_ = false;
  Role role_;
};

}  // namespace spillway::transports
