// Finds out whether a client reads the events that were written to it, which the kernel's buffers
// can otherwise hide for minutes. It follows them with a checkpoint, and keeps only counts and
// times. It never affects delivery. Owned by the connection's thread.
#pragma once

#include <cstdint>
#include <optional>

#include "base/timers.hpp"
#include "policy/backlog_report.hpp"

namespace spillway::policy {

// Spaces out the checkpoints of one thread, so that their cost does not grow with its clients.
class CheckpointPacer {
 public:
  static constexpr unsigned kPerSecond = 400;
  // Past this wait the rate gives way, or a stalled client could hide among very many others.
  static constexpr std::chrono::seconds kMaxWait{30};

  // Returns the time at which the caller may send one checkpoint.
  Instant reserve(Instant now);

 private:
  Instant next_;
};

// It is needed only while events are unconfirmed, so an idle connection has none.
class ConfirmationTracker {
 public:
  // From the first unchecked event to its checkpoint. A resumable session sends its own sooner.
  static constexpr std::chrono::seconds kCheckDelay{2};
  static constexpr std::chrono::seconds kStalledAfter{5};

  // None of these may destroy the tracker.
  class Owner {
   public:
    virtual ~Owner() = default;
    // Must send it behind all that has been written.
    virtual void send_checkpoint(std::uint64_t number) = 0;
    // Whether the router has stopped reading since then, so that an answer may be waiting unread.
    virtual bool was_paused_since(Instant since) const = 0;
    virtual void on_stalled(bool stalled) = 0;
  };

  ConfirmationTracker(Timers& timers, CheckpointPacer& pacer, Owner& owner)
      : timers_(timers), pacer_(pacer), owner_(owner), timer_(timers, [this] { on_timer(); }) {}

  void on_events_written(std::uint64_t count) {
    if (written_ == checked_) [[unlikely]] {
      begin_unchecked();
    }
    written_ += count;
  }
  // For the checkpoints of a resumable session, whose numbers rise.
  void on_checkpoint_written(std::uint64_t number);
  // `number` is empty for a PONG that answers no checkpoint.
  void on_answer(std::optional<std::uint64_t> number);

  bool is_all_confirmed() const { return confirmed_ == written_; }
  bool is_stalled() const { return is_stalled_; }
  Unconfirmed report() const;

 private:
  struct Checkpoint {
    std::uint64_t number;
    std::uint64_t written;  // the events before it
    Instant sent;
  };

  void begin_unchecked();
  void schedule_checkpoint();
  void on_timer();
  void confirm(Checkpoint checkpoint);
  void set_stalled(bool stalled);

  std::uint64_t written_ = 0;
  std::uint64_t checked_ = 0;  // the events that a checkpoint follows
  std::uint64_t confirmed_ = 0;
  Instant oldest_unconfirmed_;
  Instant oldest_unchecked_;
  // Of the unanswered checkpoints, those between these two are not kept.
  std::optional<Checkpoint> first_;
  std::optional<Checkpoint> latest_;
  Instant first_event_after_first_;
  bool has_slot_ = false;
  bool has_repeated_ = false;
  bool is_overdue_ = false;
  bool is_stalled_ = false;
  Timers& timers_;
  CheckpointPacer& pacer_;
  Owner& owner_;
  Timer timer_;
};

}  // namespace spillway::policy
