#include "transports/io/frame_pipe.hpp"

#include <utility>

namespace spillway::transports {

bool FramePipe::send(FrameRef frame) {
  std::unique_lock lock(from_client_mutex_);
  can_send_.wait(lock, [this] { return !from_client_.full() || from_client_.closed; });
  if (from_client_.closed) return false;
  from_client_.push(std::move(frame));
  notify_locked();
  return true;
}

void FramePipe::send_last(FrameRef frame) {
  const std::lock_guard lock(from_client_mutex_);
  if (std::exchange(from_client_.closed, true)) return;
  from_client_.push(std::move(frame));
  can_send_.notify_all();
  notify_locked();
}

bool FramePipe::receive(std::vector<FrameRef>& frames, Instant deadline) {
  frames.clear();
  std::unique_lock lock(to_client_mutex_);
  const auto is_ready = [this] {
    return !to_client_.frames.empty() || to_client_.closed || woken_;
  };
  if (!is_ready()) {
    receiver_asleep_ = true;
    can_receive_.wait_until(lock, deadline, is_ready);
    receiver_asleep_ = false;
  }
  woken_ = false;
  const bool has_bases = std::exchange(to_client_.has_bases, false);
  to_client_.move_to(frames);
  const bool open = !to_client_.closed || !frames.empty();
  const bool made_room = std::exchange(loop_wants_room_, false);
  lock.unlock();
  if (made_room) notify();
  // A client decodes whole messages. These copies take its own thread's time, a window at a time.
  if (has_bases) {
    for (FrameRef& frame : frames) frame = frame->flattened();
  }
  return open;
}

void FramePipe::wake() {
  const std::lock_guard lock(to_client_mutex_);
  woken_ = true;
  if (std::exchange(receiver_asleep_, false)) can_receive_.notify_one();
}

void FramePipe::close() {
  end(nullptr, "the client closed the connection");
  const std::lock_guard lock(from_client_mutex_);
  if (!std::exchange(client_closed_, true)) notify_locked();
}

std::string FramePipe::close_cause() const {
  const std::lock_guard lock(to_client_mutex_);
  return cause_;
}

void FramePipe::set_notifier(std::function<void()> notifier) {
  const std::lock_guard lock(from_client_mutex_);
  notifier_ = std::move(notifier);
  notified_ = false;
  notify_locked();
}

void FramePipe::notify() {
  const std::lock_guard lock(from_client_mutex_);
  notify_locked();
}

void FramePipe::notify_locked() {
  if (!std::exchange(notified_, true) && notifier_) notifier_();
}

void FramePipe::rearm_notifier() {
  const std::lock_guard lock(from_client_mutex_);
  notified_ = false;
}

bool FramePipe::take(std::vector<FrameRef>& frames) {
  frames.clear();
  std::unique_lock lock(from_client_mutex_);
  const bool was_full = from_client_.full();
  const bool open = !client_closed_;
  from_client_.move_to(frames);
  lock.unlock();
  if (was_full) can_send_.notify_all();
  return open;
}

bool FramePipe::client_closed() const {
  const std::lock_guard lock(from_client_mutex_);
  return client_closed_;
}

std::size_t FramePipe::offer(std::span<const FrameRef> frames) {
  std::unique_lock lock(to_client_mutex_);
  if (to_client_.closed) return 0;
  std::size_t taken = 0;
  for (; taken < frames.size() && !to_client_.full(); ++taken) {
    if (frames[taken]->has_base()) [[unlikely]] {
      to_client_.has_bases = true;
    }
    to_client_.push(frames[taken]);
  }
  if (taken < frames.size()) loop_wants_room_ = true;
  const bool must_wake = taken > 0 && std::exchange(receiver_asleep_, false);
  lock.unlock();
  if (must_wake) can_receive_.notify_one();
  return taken;
}

bool FramePipe::has_room() const {
  const std::lock_guard lock(to_client_mutex_);
  return !to_client_.full() && !to_client_.closed;
}

void FramePipe::fail_sends() {
  const std::lock_guard lock(from_client_mutex_);
  from_client_.closed = true;
  can_send_.notify_all();
}

void FramePipe::end(FrameRef last_message, std::string cause) {
  fail_sends();
  const std::lock_guard lock(to_client_mutex_);
  if (std::exchange(to_client_.closed, true)) return;
  if (last_message) to_client_.push(std::move(last_message));
  cause_ = std::move(cause);
  can_receive_.notify_one();
}

}  // namespace spillway::transports
