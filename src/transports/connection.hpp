// A socket past its handshake, with the state of its framing: the one read and write path of
// WebSocket and raw socket. It is tied to no event loop, and one thread at a time may use it.
#pragma once

#include <memory>

#include "transports/batch_reader.hpp"
#include "transports/frame_reader.hpp"
#include "transports/frame_writer.hpp"
#include "transports/handshake.hpp"
#include "transports/linger.hpp"

namespace spillway::transports {

class Connection {
 public:
  // `reply` is the handshake's, which goes out first.
  Connection(ByteStream stream, const Terms& terms, std::string_view reply);

  ByteStream& stream() { return stream_; }
  const ByteStream& stream() const { return stream_; }
  FrameWriter& writer() { return writer_; }
  const FrameWriter& writer() const { return writer_; }
  bool is_websocket() const { return is_websocket_; }

  // As FrameReader::next(), but it yields only a message, a close, a fault or incomplete. Pings are
  // answered on the way, and the answers are owed by the writer.
  Incoming next(std::span<char>& input) {
    return batch_ ? next_of_batch(input) : next_whole(input);
  }
  // Copies what is left of a batch, so that next() can go on when the input is gone.
  void keep_batch() {
    if (batch_) batch_->keep_rest();
  }
  std::string cause_of(const Incoming& close_or_fault) const;

  bool owes() const { return writer_.owes() || stream_.owes(); }
  // Reading must wait for the writer: a raw socket is owed every PONG, and is not taking them.
  bool owes_too_much() const;

  void add_ping();
  // A raw socket has no close frame, and gets nothing.
  void add_close(CloseCode code, std::string_view reason);

  // Gives up the stream and the writer. The payload last read stays valid.
  std::unique_ptr<Linger> linger(EventLoop& loop, Linger::Until until,
                                 std::function<void()> on_closed);

 private:
  Incoming next_whole(std::span<char>& input);
  Incoming next_of_batch(std::span<char>& input);
  // Deals with pings, pongs and fragments, starting with `frame`, until that is anything else.
  void pass_over_housekeeping(Incoming& frame, std::span<char>& input);
  void add_pong(std::string_view payload);

  ByteStream stream_;
  FrameReader reader_;
  std::unique_ptr<BatchReader> batch_;  // null unless the subprotocol is batched
  FrameWriter writer_;
  std::size_t max_incoming_;
  std::size_t max_outgoing_;
  bool is_websocket_;
};

}  // namespace spillway::transports
