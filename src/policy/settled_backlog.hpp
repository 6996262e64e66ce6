// The older part of a backlog, which is sure to be sent: frames on disk, and before them the few
// that are next to go out. It belongs to its outbox's thread.
#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "policy/memory_budget.hpp"
#include "policy/sink.hpp"
#include "policy/spill_store.hpp"
#include "policy/tally.hpp"
#include "policy/timers.hpp"

namespace spillway::policy {

class SettledBacklog {
 public:
  explicit SettledBacklog(MemoryBudget::Share& share) : share_(share) {}
  SettledBacklog(const SettledBacklog&) = delete;
  SettledBacklog& operator=(const SettledBacklog&) = delete;
  ~SettledBacklog();

  bool empty() const { return size_.empty(); }
  const Tally& size() const { return size_; }
  std::uint64_t spilled_bytes() const { return spilled_bytes_; }
  std::optional<Instant> oldest_event() const;

  // Null while nothing is on disk.
  SpillQueue* disk() { return disk_.get(); }
  void open_disk(std::unique_ptr<SpillQueue> disk) { disk_ = std::move(disk); }

  // Appends to the disk part where there is one. `queued_at` is when the first of them was queued.
  void append(std::span<const FrameRef> frames, Instant queued_at, Instant now);

  // Offers the sink what is in memory. False if that is nothing, and the disk has been asked.
  bool offer(Sink& sink);

 private:
  // Events have no time on disk. A mark stands for all of them up to the next one.
  struct Mark {
    std::uint64_t first_event;
    Instant queued_at;
  };

  void hold(std::span<const FrameRef> frames);

  MemoryBudget::Share& share_;
  std::vector<FrameRef> next_;
  std::size_t next_taken_ = 0;
  std::unique_ptr<SpillQueue> disk_;
  Tally size_;
  std::uint64_t spilled_bytes_ = 0;
  std::deque<Mark> marks_;
  std::uint64_t events_out_ = 0;
};

}  // namespace spillway::policy
