#include "transports/io/linger.hpp"

#include <utility>

namespace spillway::transports {

Linger::Linger(EventLoop& loop, ByteStream stream, FrameWriter writer, Until until,
               std::function<void()> on_closed)
    : loop_(loop),
      stream_(std::move(stream)),
      writer_(std::move(writer)),
      deadline_(loop.timers(), [this] { close(); }),
      on_closed_(std::move(on_closed)),
      until_(until) {
  watch_.emplace(loop, stream_.descriptor(), static_cast<Observer&>(*this));
  deadline_.start(kMaxDuration);
  // In the kernel, a stalled peer can read the last frames long after the close.
  stream_.maximize_send_buffer();
  send();
  // The loop's read buffer may be in use now, so start reading in a later turn.
  watch_->post_ready(Readiness::readable);
}

void Linger::on_ready(Readiness /*readiness*/) {
  send();
  discard_input();
  if (output_ended_ && (input_ended_ || until_ == Until::sent)) close();
}

void Linger::on_watch_error(std::string_view /*cause*/) { close(); }

void Linger::send() {
  if (output_ended_) return;
  IoResult io = writer_.flush(stream_);
  if (!io.blocked()) io = stream_.shutdown_output();
  output_ended_ = !io.blocked();
  if (!output_ended_) watch_->async_wait(io.waits_for);
}

void Linger::discard_input() {
  if (input_ended_) return;
  const IoResult io = stream_.discard(loop_.read_buffer());
  input_ended_ = io.ended();
  if (!input_ended_) watch_->async_wait(io.waits_for);
}

void Linger::close() {
  deadline_.cancel();
  watch_.reset();
  stream_ = {};
  std::exchange(on_closed_, nullptr)();
}

}  // namespace spillway::transports
