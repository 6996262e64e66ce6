#include "transports/link.hpp"

#include <utility>

namespace spillway::transports {

bool Link::send(FrameRef frame) {
  std::unique_lock lock(up_mutex_);
  up_has_room_.wait(lock, [this] { return !up_.full() || up_.shut; });
  if (up_.shut) return false;
  up_.push(std::move(frame));
  ring_locked();
  return true;
}

void Link::send_last(FrameRef frame) {
  const std::lock_guard lock(up_mutex_);
  if (std::exchange(up_.shut, true)) return;
  up_.push(std::move(frame));
  up_has_room_.notify_all();
  ring_locked();
}

bool Link::receive(std::vector<FrameRef>& frames, Instant deadline) {
  frames.clear();
  std::unique_lock lock(down_mutex_);
  const auto has_news = [this] { return !down_.frames.empty() || down_.shut || woken_; };
  if (!has_news()) {
    receiver_asleep_ = true;
    down_has_news_.wait_until(lock, deadline, has_news);
    receiver_asleep_ = false;
  }
  woken_ = false;
  down_.move_to(frames);
  const bool open = !down_.shut || !frames.empty();
  const bool made_room = std::exchange(loop_wants_room_, false);
  lock.unlock();
  if (made_room) ring();
  return open;
}

void Link::wake() {
  const std::lock_guard lock(down_mutex_);
  woken_ = true;
  if (std::exchange(receiver_asleep_, false)) down_has_news_.notify_one();
}

void Link::close() {
  end(nullptr, "the client closed the connection");
  const std::lock_guard lock(up_mutex_);
  if (!std::exchange(client_closed_, true)) ring_locked();
}

std::string Link::close_cause() const {
  const std::lock_guard lock(down_mutex_);
  return cause_;
}

void Link::set_bell(std::function<void()> bell) {
  const std::lock_guard lock(up_mutex_);
  bell_ = std::move(bell);
  rung_ = false;
  ring_locked();
}

void Link::ring() {
  const std::lock_guard lock(up_mutex_);
  ring_locked();
}

void Link::ring_locked() {
  if (!std::exchange(rung_, true) && bell_) bell_();
}

void Link::answer_bell() {
  const std::lock_guard lock(up_mutex_);
  rung_ = false;
}

bool Link::take(std::vector<FrameRef>& frames) {
  frames.clear();
  std::unique_lock lock(up_mutex_);
  const bool was_full = up_.full();
  const bool open = !client_closed_;
  up_.move_to(frames);
  lock.unlock();
  if (was_full) up_has_room_.notify_all();
  return open;
}

bool Link::client_closed() const {
  const std::lock_guard lock(up_mutex_);
  return client_closed_;
}

std::size_t Link::offer(std::span<const FrameRef> frames) {
  std::unique_lock lock(down_mutex_);
  if (down_.shut) return 0;
  std::size_t taken = 0;
  while (taken < frames.size() && !down_.full()) down_.push(frames[taken++]);
  if (taken < frames.size()) loop_wants_room_ = true;
  const bool must_wake = taken > 0 && std::exchange(receiver_asleep_, false);
  lock.unlock();
  if (must_wake) down_has_news_.notify_one();
  return taken;
}

bool Link::has_room() const {
  const std::lock_guard lock(down_mutex_);
  return !down_.full() && !down_.shut;
}

void Link::refuse_sends() {
  const std::lock_guard lock(up_mutex_);
  up_.shut = true;
  up_has_room_.notify_all();
}

void Link::end(FrameRef farewell, std::string cause) {
  refuse_sends();
  const std::lock_guard lock(down_mutex_);
  if (std::exchange(down_.shut, true)) return;
  if (farewell) down_.push(std::move(farewell));
  cause_ = std::move(cause);
  down_has_news_.notify_one();
}

}  // namespace spillway::transports
