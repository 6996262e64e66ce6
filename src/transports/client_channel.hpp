// The client's end of a connection, with blocking calls. Its frames pass through a FramePipe, to a
// socket's thread or to a router in the same process. Thread-safe, except where noted.
#pragma once

#include <memory>
#include <spillway/value.hpp>

#include "transports/io/frame_pipe.hpp"

namespace spillway::transports {

class ClientChannel {
 public:
  ClientChannel(std::shared_ptr<FramePipe> pipe, Serializer serializer, std::size_t max_message)
      : pipe_(std::move(pipe)), serializer_(serializer), max_message_(max_message) {}
  ClientChannel(const ClientChannel&) = delete;
  virtual ~ClientChannel() { close(); }

  Serializer serializer() const { return serializer_; }
  // The largest message that the router said it accepts.
  std::size_t max_message() const { return max_message_; }

  // Blocks while the router is not reading. Returns false once the connection has ended.
  bool send(FrameRef frame) { return pipe_->send(std::move(frame)); }

  // Never blocks. Every later send() fails, and so does one that is blocked.
  void send_last(FrameRef frame) { pipe_->send_last(std::move(frame)); }

  // For one thread at a time. Waits for frames, a wake() or the deadline, and replaces `frames`
  // with those received. Read-ahead is bounded, so a client that stops calling this builds a
  // backlog in the router. Returns false once the connection has ended and all frames have been
  // returned.
  bool receive(std::vector<FrameRef>& frames, Instant deadline) {
    return pipe_->receive(frames, deadline);
  }

  // Interrupts the current receive(), or else the next one.
  void wake() { pipe_->wake(); }

  // Frames that are already queued are still sent, for a bounded time.
  void close() { pipe_->close(); }

  // Why the connection ended, once it has.
  std::string close_cause() const { return pipe_->close_cause(); }

 private:
  const std::shared_ptr<FramePipe> pipe_;
  const Serializer serializer_;
  const std::size_t max_message_;
};

}  // namespace spillway::transports
