// One thread's event loop, for I/O and timers. Only post() and stop() may be called from other
// threads.
#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <memory>
#include <span>

#include "base/timers.hpp"

namespace spillway::transports {

class EventLoop {
 public:
  EventLoop();
  ~EventLoop();

  // Returns after stop(). Tasks that have not run by then are destroyed with the loop.
  void run();
  void stop();

  // The task runs after the I/O that is ready now has been handled.
  void post(std::function<void()> task);

  Timers& timers();

  // These buffers are shared by all the loop's connections, so their contents are valid for one
  // callback at most.
  static constexpr std::size_t kBufferSize = std::size_t{256} << 10;
  std::span<char> read_buffer() { return std::span(*buffers_).first(kBufferSize); }
  std::span<char> write_buffer() { return std::span(*buffers_).last(kBufferSize); }

  std::size_t deflated_this_turn = 0;  // bytes: see DeflateCache

  // The io_context, for this folder alone: see event_loop_impl.hpp.
  struct Impl;
  Impl& impl() { return *impl_; }

 private:
  using Buffers = std::array<char, 2 * kBufferSize>;

  std::unique_ptr<Buffers> buffers_ = std::make_unique_for_overwrite<Buffers>();
  std::unique_ptr<Impl> impl_;
};

}  // namespace spillway::transports
