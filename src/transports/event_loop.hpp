// One thread's I/O and timers. Only post() and stop() may be called from other threads.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>

#include "policy/timers.hpp"

namespace spillway::transports {

class EventLoop {
 public:
  EventLoop();
  EventLoop(const EventLoop&) = delete;
  EventLoop& operator=(const EventLoop&) = delete;
  ~EventLoop();

  // Returns after stop(). Tasks that have not run by then are destroyed with the loop.
  void run();
  void stop();

  // The task runs after the I/O that is ready now has been handled.
  void post(std::function<void()> task);

  Timers& timers();

  // Shared by all the loop's connections, so their contents last for one callback at most.
  static constexpr std::size_t kBufferSize = std::size_t{256} << 10;
  std::span<char> read_buffer();
  std::span<char> write_buffer();

  // The io_context, for this folder alone: see event_loop_impl.hpp.
  struct Impl;
  Impl& impl() { return *impl_; }

 private:
  std::unique_ptr<Impl> impl_;
};

}  // namespace spillway::transports
