// Tells its owner when a socket is ready. It belongs to the thread of its event loop.
#pragma once

#include <memory>
#include <string_view>

#include "transports/byte_stream.hpp"
#include "transports/event_loop.hpp"

namespace spillway::transports {

// A socket may have one watch at a time, and must outlive it.
class SocketWatch {
 public:
  // Called from the event loop, and never once the watch is destroyed, which the call may do.
  class Observer {
   public:
    virtual ~Observer() = default;
    virtual void on_ready(Readiness readiness) = 0;
    // The kernel has no room to watch the socket.
    virtual void on_unwatchable(std::string_view cause) = 0;
  };

  SocketWatch(EventLoop& loop, int descriptor, Observer& observer);
  SocketWatch(const SocketWatch&) = delete;
  SocketWatch& operator=(const SocketWatch&) = delete;
  ~SocketWatch();

  // Asks for one call, in a later turn of the loop. Asking again before it comes changes nothing.
  void await(Readiness readiness);
  // The same, whether or not the socket is ready.
  void assume(Readiness readiness);

 private:
  struct State;
  std::shared_ptr<State> state_;  // shared with the pending waits
};

}  // namespace spillway::transports
