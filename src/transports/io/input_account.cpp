#include "transports/io/input_account.hpp"

#include <algorithm>
#include <utility>

#include "base/log.hpp"
#include "transports/io/event_loop.hpp"

namespace spillway::transports {

InputAccount::InputAccount(InputBudget& budget, Timers& timers, Post post, Owner& owner)
    : budget_(budget), owner_(owner), check_(timers, [this] { check_progress(); }) {
  claim_.on_granted = [self = self_, post = std::move(post)] {
    post([self] {
      if (*self == nullptr) return;
      (*self)->restart_clock();
      (*self)->owner_.on_input_room();
    });
  };
  restart_clock();
}

InputAccount::~InputAccount() {
  *self_ = nullptr;
  held_ = 0;
  release_claim();
  budget_.unhold(claim_.held);
}

std::size_t InputAccount::room_for(std::size_t message_size) {
  if (has_claim_ && message_size > claim_.size) release_claim();
  if (!has_claim_) {
    if (!budget_.is_tight()) return SIZE_MAX;
    claim_.size = std::max(message_size, held_);
    has_claim_ = true;
    if (!budget_.request(claim_) && budget_.is_exhausted()) {
      evict("there is no room for this one");
      return 0;
    }
  }
  if (is_waiting()) return 0;
  return claim_.size - std::min(held_, claim_.size) + InputBudget::kAllowance;
}

void InputAccount::on_read(std::size_t bytes, bool finished_message) {
  read_since_check_ += bytes;
  if (!finished_message) return;
  seconds_ = 0;
  release_claim();
}

void InputAccount::set_held(std::size_t bytes) {
  held_ = bytes;
  if (has_claim_) return;
  const std::size_t before = std::exchange(claim_.held, bytes);
  bytes > before ? budget_.hold(bytes - before) : budget_.unhold(before - bytes);
}

void InputAccount::release_claim() {
  if (!std::exchange(has_claim_, false)) return;
  // What is held now must count before the grant's room goes to others.
  budget_.hold(held_);
  budget_.release(claim_);
  budget_.unhold(std::exchange(claim_.held, held_));
}

void InputAccount::restart_clock() {
  read_since_check_ = 0;
  seconds_ = slow_seconds_ = 0;
  check_.start(std::chrono::seconds(1));
}

void InputAccount::check_progress() {
  if (is_waiting()) return;  // until restart_clock()
  check_.start(std::chrono::seconds(1));
  const bool is_held_up = owner_.is_input_held_up();
  const bool is_slow = std::exchange(read_since_check_, 0) < kMinBytesPerSecond && !is_held_up;
  slow_seconds_ = is_slow ? slow_seconds_ + 1 : 0;
  ++seconds_;
  if (!budget_.has_waiters()) return;

  const bool is_small = budget_.is_small(has_claim_ ? claim_.size : held_);
  // The router may keep the rest of a read for any time, but not a large batch of messages.
  const bool is_overdue =
      seconds_ >= kMaxSeconds && (!is_held_up || held_ > 2 * EventLoop::kBufferSize);
  if (is_overdue || slow_seconds_ >= (is_small ? kSlowSecondsOfSmallClaim : 1)) {
    evict("this one took too long while others waited");
  }
}

void InputAccount::evict(std::string_view what) {
  ++budget_.evictions;
  owner_.on_input_evicted(fmt::format("unfinished messages may take {} bytes (max_input), and {}",
                                      budget_.limit(), what));
}

}  // namespace spillway::transports
