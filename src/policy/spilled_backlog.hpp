// The older part of a backlog, which can no longer be dropped: the frames on disk, preceded by the
// few in memory that are sent next. Owned by its outbox's thread.
#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/timers.hpp"
#include "policy/frame_sink.hpp"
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

  bool empty() const { return size_.empty(); }
  const QueueSize& size() const { return size_; }
  std::uint64_t spilled_bytes() const { return spilled_bytes_; }
  std::optional<Instant> oldest_event() const;

  // Null while nothing is on disk.
  SpillQueue* disk() { return disk_.get(); }
  void open_disk(std::unique_ptr<SpillQueue> disk) { disk_ = std::move(disk); }

  // Appends to the disk queue if one is open, or else to memory. `queued_at` is when the first
  // frame was queued.
  void append(std::span<const FrameRef> frames, Instant queued_at, Instant now);

  // Writes the loaded frames to the sink. If there are none, starts a disk read and returns false.
  bool write_batch(FrameSink& sink);

 private:
  // Events on disk have no timestamps. A mark gives the queue time of all events up to the next
  // mark.
  struct TimeMark {
    std::uint64_t first_event;
    Instant queued_at;
  };

  void hold(std::span<const FrameRef> frames);

  MemoryBudget::Share& share_;
  std::vector<FrameRef> loaded_;
  std::size_t loaded_written_ = 0;
  std::unique_ptr<SpillQueue> disk_;
  QueueSize size_;
  std::uint64_t spilled_bytes_ = 0;
  std::deque<TimeMark> marks_;
  std::uint64_t events_written_ = 0;
};

}  // namespace spillway::policy
