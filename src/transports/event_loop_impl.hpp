// What an event loop offers the sockets that run on it. Only the loop's thread may touch it.
#pragma once

#include <utility>  // Boost 1.74's Asio uses std::exchange without including this

#include <array>
#include <boost/asio/basic_waitable_timer.hpp>
#include <boost/asio/io_context.hpp>
#include <cstddef>
#include <memory>
#include <span>

#include "transports/event_loop.hpp"

namespace spillway::transports {

struct EventLoop::Impl final : SteadyClock {
 public:
  Impl();
  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;
  ~Impl() override;

  Timers& timers() { return timers_; }
  boost::asio::io_context& io() { return io_; }
  std::span<char> read_buffer() { return *read_buffer_; }
  std::span<char> write_buffer() { return *write_buffer_; }

 private:
  using Buffer = std::array<char, kBufferSize>;
  using Alarm =
      boost::asio::basic_waitable_timer<std::chrono::steady_clock,
                                        boost::asio::wait_traits<std::chrono::steady_clock>,
                                        boost::asio::io_context::executor_type>;

  void set_alarm();

  std::unique_ptr<Buffer> read_buffer_ = std::make_unique_for_overwrite<Buffer>();
  std::unique_ptr<Buffer> write_buffer_ = std::make_unique_for_overwrite<Buffer>();
  // Tasks that die with `io_` may still start timers, and so these two come before it.
  Instant alarm_deadline_ = Instant::max();
  Timers timers_{*this, [this] { set_alarm(); }};
  boost::asio::io_context io_{/*concurrency_hint=*/1};
  Alarm alarm_{io_.get_executor()};
};

}  // namespace spillway::transports
