// EventLoop's Asio internals, for the sockets that run on it. Only the loop's thread may use them.
#pragma once

#include <utility>  // Boost 1.74's Asio uses std::exchange without including this

#include <boost/asio/basic_waitable_timer.hpp>
#include <boost/asio/io_context.hpp>

#include "transports/io/event_loop.hpp"

namespace spillway::transports {

struct EventLoop::Impl final : SteadyClock {
 public:
  ~Impl() override;

  Timers& timers() { return timers_; }
  boost::asio::io_context& io() { return io_; }

 private:
  using Alarm =
      boost::asio::basic_waitable_timer<std::chrono::steady_clock,
                                        boost::asio::wait_traits<std::chrono::steady_clock>,
                                        boost::asio::io_context::executor_type>;

  void set_alarm();

  // Declared before `io_`, because tasks that are destroyed with it may still start timers.
  Instant alarm_deadline_ = Instant::max();
  Timers timers_{*this, [this] { set_alarm(); }};
  boost::asio::io_context io_{/*concurrency_hint=*/1};
  Alarm alarm_{io_.get_executor()};
};

}  // namespace spillway::transports
