// Notifies an observer when a socket is readable or writable. Owned by its event loop's thread.
#pragma once

#include <memory>
#include <string_view>

#include "transports/io/byte_stream.hpp"
#include "transports/io/event_loop.hpp"

namespace spillway::transports {

// A socket may have one watch at a time, and must outlive it.
class SocketWatch {
 public:
  // Called from the event loop, and never after the watch is destroyed. A callback may destroy it.
  class Observer {
   public:
    virtual ~Observer() = default;
    virtual void on_ready(Readiness readiness) = 0;
    // The kernel lacks the resources to watch the socket.
    virtual void on_watch_error(std::string_view cause) = 0;
  };

  SocketWatch(EventLoop& loop, int descriptor, Observer& observer);
  SocketWatch(const SocketWatch&) = delete;
  SocketWatch& operator=(const SocketWatch&) = delete;
  ~SocketWatch();

  // Requests one on_ready() call, in a later loop turn. Repeating a pending request has no effect.
  void async_wait(Readiness readiness);
  // Posts an on_ready() call, whether or not the socket is ready.
  void post_ready(Readiness readiness);

 private:
  struct State;
  std::shared_ptr<State> state_;  // shared with the pending waits
};

}  // namespace spillway::transports
