// The interface of the router's end of one client connection. Owned by its event loop's thread.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "policy/frame_sink.hpp"
#include "policy/peer_info.hpp"
#include "policy/rate_limit.hpp"
#include "transports/io/event_loop.hpp"
#include "transports/io/input_budget.hpp"

namespace spillway::transports {

enum class CloseReason : std::uint8_t {
  normal,
  going_away,
  protocol_error,
  policy_violation,
  restart,
  try_again_later
};

// Destroying a transport closes it at once, without callbacks. A handler may call any method from
// its callbacks, but must not destroy the transport there.
class Transport : public policy::FrameSink {
 public:
  // Called from the event loop, and never from inside a method of the transport.
  class Handler {
   public:
    virtual ~Handler() = default;
    // Precedes a read of a socket. A handler that returns false has paused reading.
    virtual bool may_read() { return true; }
    // Precedes the messages of one read.
    virtual void on_input() {}
    // One whole message. The bytes are valid only during the call.
    virtual void on_message(std::string_view bytes) = 0;
    // A write that did not accept all its frames may be retried.
    virtual void on_writable() = 0;
    // The client violated the framing or a limit. No message follows, and the handler must call
    // close(). The transport then uses the close code for that fault.
    virtual void on_fault(std::string_view cause) = 0;
    // The last call, whichever side ended the connection.
    virtual void on_closed(std::string_view cause) = 0;
    // The client has everything up to the checkpoint with these bytes. They may be any PONG's.
    virtual void on_checkpoint(std::string_view /*bytes*/) {}
    // See take_rate_limit(): a message waits for this long.
    virtual void on_rate_limited(Duration /*delay*/) {}
    // A client with a backlog is neither pinged nor declared dead.
    virtual bool has_backlog() const = 0;
  };

  virtual const policy::PeerInfo& info() const = 0;

  // Starts reading. A later call only replaces the handler.
  virtual void start(Handler& handler) = 0;

  // While paused, no message arrives and the keep-alive timer is stopped. The rest of the current
  // read is kept.
  virtual void pause_reading(bool paused) = 0;
  // During on_message(): whether the same read has brought more.
  virtual bool has_more_input() const = 0;
  // Delivers what a pause has kept, now and without on_input(). Does nothing while paused.
  virtual void deliver_kept_input() = 0;

  // The budget must outlive the transport.
  virtual void set_input_budget(InputBudget& /*budget*/) {}
  // For a client that will often be paused, so that little is kept for it.
  virtual void use_small_reads(bool /*small*/) {}
  // Returns true if the transport enforces the session's rate limit itself.
  virtual bool take_rate_limit(const policy::RateLimit& /*limit*/) { return false; }

  // Finishes a partly written frame, sends `last_message` unless it is null, and closes within 2 s
  // whether or not the client reads. After this, write() accepts nothing and only on_closed() is
  // called.
  // A WebSocket's close frame also carries `text`, which is ASCII.
  virtual void close(FrameRef last_message, CloseReason reason, std::string_view text) = 0;

  // Sends a checkpoint behind the frames that write() has accepted.
  virtual void send_checkpoint(std::string_view /*bytes*/) {}
};

// A connection that has sent its first message but has no thread yet. That message names the realm,
// and the realm determines the thread. Destroying it closes the connection.
struct PendingConnection {
  policy::PeerInfo info;
  std::string_view first_message;  // valid until attach
  // Called once, on the thread of the loop. The transport delivers the first message too.
  std::function<std::unique_ptr<Transport>(EventLoop&)> attach;
  std::optional<std::string> realm;  // what an HTTP request names, in place of a first message
};

}  // namespace spillway::transports
