#include "transports/io/event_loop_impl.hpp"

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/post.hpp>

namespace spillway::transports {

// Stops set_alarm() from re-arming during destruction.
EventLoop::Impl::~Impl() { alarm_deadline_ = Instant::min(); }

// An early alarm is harmless, so the alarm is only ever moved earlier. Restarting a timer then
// costs no system call.
void EventLoop::Impl::set_alarm() {
  const Instant deadline = timers_.next_deadline();
  if (deadline >= alarm_deadline_) return;
  alarm_deadline_ = deadline;
  alarm_.expires_at(deadline);
  alarm_.async_wait([this](const boost::system::error_code& superseded) {
    if (superseded) return;
    timers_.run_due();
    alarm_deadline_ = Instant::max();
    set_alarm();
  });
}

EventLoop::EventLoop() : impl_(std::make_unique<Impl>()) {}

EventLoop::~EventLoop() = default;

void EventLoop::run() {
  [[maybe_unused]] const ThreadChecker::LoopScope scope;
  const auto work_guard = boost::asio::make_work_guard(impl_->io());
  impl_->io().run();
}

void EventLoop::stop() { impl_->io().stop(); }

void EventLoop::post(std::function<void()> task) {
  boost::asio::post(impl_->io(), std::move(task));
}

Timers& EventLoop::timers() { return impl_->timers(); }

}  // namespace spillway::transports
