// A client's end of a connection, with blocking calls.
#pragma once

#include <spillway/value.hpp>
#include <string>
#include <vector>

#include "policy/timers.hpp"
#include "wamp/frame.hpp"

namespace spillway::transports {

class Channel {
 public:
  virtual ~Channel() = default;

  virtual Serializer serializer() const = 0;
  // The largest message that the router said it accepts.
  virtual std::size_t max_message() const = 0;

  // Any thread. Waits while the router is not reading. False once the connection has ended.
  virtual bool send(FrameRef frame) = 0;

  // Any thread. Never waits. Every send() after it fails, and so does one that is waiting.
  virtual void send_last(FrameRef frame) = 0;

  // One thread at a time. Waits for frames, a wake() or the deadline, and replaces `frames` with
  // what has come. Only a bounded amount is read ahead of it, so a client that stops calling it
  // gets a backlog in the router. False once the connection has ended and all is handed over.
  virtual bool receive(std::vector<FrameRef>& frames, Instant deadline) = 0;

  // Any thread. Ends the current receive(), or else the next one.
  virtual void wake() = 0;

  // Any thread. What was sent before it still goes out, for a bounded time.
  virtual void close() = 0;

  // Why the connection ended, once it has.
  virtual std::string close_cause() const = 0;
};

}  // namespace spillway::transports
