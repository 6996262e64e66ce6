#include "policy/confirmation_tracker.hpp"

#include <algorithm>
#include <utility>

#include "wamp/messages/random_id.hpp"

namespace spillway::policy {
namespace {

// Keeps the tracker's numbers apart from those of a resumable session.
constexpr std::uint64_t kOwnCheckpointBit = std::uint64_t{1} << 63;
// Checkpoints leave in groups, so that the thread is woken less often.
using CheckpointTick = std::chrono::duration<Duration::rep, std::deci>;

}  // namespace

Instant CheckpointPacer::reserve(Instant now) {
  const Instant slot = std::clamp(next_, now, now + kMaxWait);
  next_ = slot + Duration(std::chrono::seconds(1)) / kPerSecond;
  return std::chrono::floor<CheckpointTick>(slot);
}

void ConfirmationTracker::begin_unchecked() {
  oldest_unchecked_ = timers_.now();
  if (!first_) {
    oldest_unconfirmed_ = oldest_unchecked_;
    schedule_checkpoint();
  } else if (first_->written == written_) {
    first_event_after_first_ = oldest_unchecked_;
  }
}

void ConfirmationTracker::schedule_checkpoint() {
  has_slot_ = false;
  timer_.start_at(oldest_unchecked_ + kCheckDelay);
}

void ConfirmationTracker::on_checkpoint_written(std::uint64_t number) {
  checked_ = written_;
  latest_ = Checkpoint{number, written_, timers_.now()};
  if (first_) return;
  first_ = latest_;
  timer_.start(kStalledAfter);
}

void ConfirmationTracker::on_timer() {
  const Instant now = timers_.now();
  if (first_) {
    if (owner_.was_paused_since(now - kStalledAfter)) return timer_.start(kStalledAfter);
    is_overdue_ = true;
    return set_stalled(true);
  }
  if (!std::exchange(has_slot_, true)) {
    if (const Instant slot = pacer_.reserve(now); slot > now) return timer_.start_at(slot);
  }
  const std::uint64_t number = wamp::random_id_number() | kOwnCheckpointBit;
  on_checkpoint_written(number);
  owner_.send_checkpoint(number);
}

void ConfirmationTracker::on_answer(std::optional<std::uint64_t> number) {
  if (!first_ || !latest_) return;
  if (!number) {
    // A client may answer only the latest PING, and the keep-alive's may have followed this one.
    if (!std::exchange(has_repeated_, true)) owner_.send_checkpoint(latest_->number);
  } else if (*number == latest_->number) {
    confirm(*latest_);
  } else if (*number == first_->number || (*number > first_->number && *number < latest_->number)) {
    confirm(*first_);
  }
}

void ConfirmationTracker::confirm(Checkpoint checkpoint) {
  confirmed_ = checkpoint.written;
  has_repeated_ = false;
  const bool was_late = std::exchange(is_overdue_, false);
  timer_.cancel();
  if (latest_ && confirmed_ < latest_->written) {
    first_ = latest_;
    oldest_unconfirmed_ = std::exchange(first_event_after_first_, oldest_unchecked_);
    timer_.start_at(latest_->sent + kStalledAfter);
  } else {
    first_ = latest_ = std::nullopt;
    oldest_unconfirmed_ = oldest_unchecked_;
    if (!is_all_confirmed()) schedule_checkpoint();
  }
  // A late answer shows a client that is still behind, and the verdict on it must not flap.
  if (!was_late || is_all_confirmed()) set_stalled(false);
}

void ConfirmationTracker::set_stalled(bool stalled) {
  if (std::exchange(is_stalled_, stalled) != stalled) owner_.on_stalled(stalled);
}

Unconfirmed ConfirmationTracker::report() const {
  if (is_all_confirmed()) return {};
  return {written_ - confirmed_,
          std::chrono::floor<std::chrono::milliseconds>(timers_.now() - oldest_unconfirmed_)};
}

}  // namespace spillway::policy
