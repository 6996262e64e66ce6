#include "transports/io/socket_watch.hpp"

#include "transports/io/event_loop_impl.hpp"

#include <boost/asio/posix/basic_stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <tuple>

namespace spillway::transports {

using Socket = boost::asio::posix::basic_stream_descriptor<boost::asio::io_context::executor_type>;

struct SocketWatch::State {
  State(EventLoop& loop, Observer& observer)
      : socket(loop.impl().io().get_executor()), observer(&observer) {}

  bool& is_awaited(Readiness readiness) { return awaited[static_cast<std::size_t>(readiness)]; }

  void notify(Readiness readiness, const boost::system::error_code& error) {
    is_awaited(readiness) = false;
    if (observer == nullptr) return;
    if (error) {
      observer->on_watch_error("cannot watch the socket: " +
                               (assign_error ? assign_error : error).message());
    } else {
      observer->on_ready(readiness);
    }
  }

  Socket socket;
  Observer* observer;
  boost::system::error_code assign_error;  // if set, every wait fails
  std::array<bool, 2> awaited{};
};

SocketWatch::SocketWatch(EventLoop& loop, int descriptor, Observer& observer)
    : state_(std::make_shared<State>(loop, observer)) {
  std::ignore = state_->socket.assign(descriptor, state_->assign_error);
}

SocketWatch::~SocketWatch() {
  state_->observer = nullptr;
  state_->socket.release();
}

void SocketWatch::async_wait(Readiness readiness) {
  if (std::exchange(state_->is_awaited(readiness), true)) return;
  state_->socket.async_wait(
      readiness == Readiness::readable ? Socket::wait_read : Socket::wait_write,
      [state = state_, readiness](const boost::system::error_code& error) {
        state->notify(readiness, error);
      });
}

void SocketWatch::post_ready(Readiness readiness) {
  state_->is_awaited(readiness) = true;
  boost::asio::post(state_->socket.get_executor(),
                    [state = state_, readiness] { state->notify(readiness, {}); });
}

}  // namespace spillway::transports
