// The router's end of one client's connection. It belongs to the thread of its event loop.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "policy/peer_info.hpp"
#include "policy/sink.hpp"
#include "transports/event_loop.hpp"

namespace spillway::transports {

enum class CloseReason : std::uint8_t { normal, going_away, protocol_error, policy_violation };

// Destroying a transport closes it at once, and calls nobody. A handler may call any method from
// its callbacks, but must not destroy the transport there.
class Transport : public policy::Sink {
 public:
  // Called from the event loop, and never from inside a method of the transport.
  class Handler {
   public:
    virtual ~Handler() = default;
    // One whole message. The bytes last for the call.
    virtual void on_message(std::string_view bytes) = 0;
    // A write that left frames behind may be tried again.
    virtual void on_writable() = 0;
    // The client broke the framing or a limit. No message follows, and the handler is to close().
    // The transport then uses the close code that names the fault.
    virtual void on_fault(std::string_view cause) = 0;
    // The last call, whoever ended the connection.
    virtual void on_closed(std::string_view cause) = 0;
    // A client with a backlog is not pinged, and not taken for dead.
    virtual bool has_backlog() const = 0;
  };

  virtual const policy::PeerInfo& info() const = 0;

  // Starts reading.
  virtual void start(Handler& handler) = 0;

  // While paused nothing more is read and no liveness timer runs. Messages that were already read
  // still arrive.
  virtual void pause_reading(bool paused) = 0;

  // Finishes the frame under way, sends `farewell` unless it is null, and closes within 2 s whether
  // or not the client reads. Only on_closed follows, and write() takes nothing more.
  virtual void close(FrameRef farewell, CloseReason reason) = 0;
};

// A connection that has sent its first message, and belongs to no thread yet: that message names
// the realm, and the realm decides the thread. Destroying it closes the connection.
class Arrival {
 public:
  virtual ~Arrival() = default;
  virtual const policy::PeerInfo& info() const = 0;
  virtual std::string_view first_message() const = 0;
  // Called once, on the thread of `loop`. The transport delivers the first message too.
  virtual std::unique_ptr<Transport> attach(EventLoop& loop) = 0;
};

}  // namespace spillway::transports
