// The older part of a backlog, which can no longer be dropped: the frames on disk, preceded by the
// few in memory that are sent next. Owned by its outbox's thread.
#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "base/timers.hpp"
#include "policy/frame_sink.hpp"
#include "policy/gap.hpp"
#include "policy/memory_budget.hpp"
#include "policy/queue_size.hpp"
#include "policy/spill_store.hpp"

namespace spillway::policy {

class SpilledBacklog {
 public:
  explicit SpilledBacklog(MemoryBudget::Share& share) : share_(share) {}
  SpilledBacklog(const SpilledBacklog&) = delete;
  SpilledBacklog& operator=(const SpilledBacklog&) = delete;
  ~SpilledBacklog();

  bool empty() const { return size_.empty() && !has_lost_reply_; }
  const QueueSize& size() const { return size_; }
  std::uint64_t spilled_bytes() const { return on_disk_.bytes; }
  std::optional<Instant> oldest_event() const;

  // Null while nothing is on disk.
  SpillQueue* disk() { return disk_.get(); }
  void open_disk(std::unique_ptr<SpillQueue> disk) { disk_ = std::move(disk); }

  // Appends to the disk queue if one is open, or else to memory. `queued_at` is when the first
  // frame was queued.
  void append(std::span<const FrameRef> frames, Instant queued_at, Instant now);

  // Writes the loaded frames to the sink. If there are none, starts a disk read and returns false.
  // It also stops at corrupt frames, until take_loss() is called.
  bool write_batch(FrameSink& sink);

  // Gives the gap that corrupt frames leave, if reading has reached any.
  std::optional<Gap> take_loss();
  // Queues a notice ahead of all that is on disk. Call it only directly after take_loss().
  void prepend(const FrameRef& notice);
  // Whether gap notices are switched on or off somewhere on disk.
  bool has_notice_switch() const { return switches_on_disk_ > 0; }
  // How many events have been found corrupt since the last call.
  std::uint64_t take_corrupt() { return std::exchange(corrupt_, 0); }
  // A session cannot go on without a message that is not an event.
  bool has_lost_reply() const { return has_lost_reply_; }

 private:
  // Events on disk have no timestamps. A mark gives the queue time of all events up to the next
  // mark.
  struct TimeMark {
    std::uint64_t first_event;
    Instant queued_at;
  };

  void hold(std::span<const FrameRef> frames);
  void write_off_events(std::uint64_t count);
  void close_disk_if_read();

  MemoryBudget::Share& share_;
  std::vector<FrameRef> loaded_;
  std::size_t loaded_written_ = 0;
  std::unique_ptr<SpillQueue> disk_;
  QueueSize size_;
  QueueSize on_disk_;  // it may include corrupt frames, until the disk is read to its end
  std::uint64_t switches_on_disk_ = 0;
  std::uint64_t corrupt_ = 0;
  bool has_met_loss_ = false;  // in the open disk queue
  bool has_lost_reply_ = false;
  std::deque<TimeMark> marks_;
  std::uint64_t events_written_ = 0;
};

}  // namespace spillway::policy
