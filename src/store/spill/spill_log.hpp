// The disk storage for backlogs that exceed the memory budget: append-only segments, shared by all
// backlogs. A frame is written once, however many backlogs hold it, and a segment is deleted when
// no backlog needs it. Routing threads only update the index; all I/O happens in work(), on another
// thread.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <stop_token>
#include <unordered_set>
#include <vector>

#include "base/timers.hpp"
#include "policy/memory_budget.hpp"
#include "policy/spill_store.hpp"
#include "store/spill/segment_file.hpp"

namespace spillway::store {

class SpillLog : public policy::SpillStore {
 public:
  // `clock` is read from any thread. The log must outlive its queues.
  SpillLog(SegmentFiles& files, std::uint64_t disk_budget, policy::MemoryBudget& memory,
           const Clock& clock);
  ~SpillLog() override;

  std::unique_ptr<policy::SpillQueue> open(std::function<void()> wake) override;

  // Does all pending I/O, and returns whether there was any. One thread at a time.
  bool work();
  // Calls work() until a stop is requested.
  void run(const std::stop_token& stop);

  std::uint64_t disk_bytes() const override;
  std::uint64_t disk_budget() const override { return disk_budget_; }

 private:
  class Queue;

  // A position is an offset in the whole log. A segment is identified by its first position.
  struct Segment {
    std::uint64_t size = 0;
    std::size_t pins = 0;
    bool failed = false;
  };
  using SegmentRef = std::map<std::uint64_t, Segment>::iterator;

  struct Write {
    std::uint64_t segment;
    std::uint64_t offset;
    std::vector<FrameRef> frames;
  };

  // These need the lock held. Those that take it as a parameter release it during I/O.
  SegmentRef place(const FrameRef& frame);
  void unpin(SegmentRef segment);
  bool over_budget() const { return disk_bytes_ > disk_budget_; }
  bool has_work() const { return !writes_.empty() || !readers_.empty() || !removals_.empty(); }
  bool is_throttling_senders() const;
  void reset_stall_clock_if_idle();
  void write_waiting(std::unique_lock<std::mutex>& lock);
  void read_next(std::unique_lock<std::mutex>& lock);
  void remove_unneeded(std::unique_lock<std::mutex>& lock);
  static void wake_all(const std::unordered_set<Queue*>& queues);

  SegmentFiles& files_;
  const std::uint64_t disk_budget_;
  const std::uint64_t segment_size_;
  policy::MemoryBudget& memory_;
  const Clock& clock_;

  mutable std::mutex mutex_;
  std::condition_variable_any work_arrived_;
  std::map<std::uint64_t, Segment> segments_;
  std::map<std::uint64_t, std::size_t> parked_pins_;  // by segment: those of parked queues
  std::uint64_t end_ = 0;
  std::uint64_t disk_bytes_ = 0;  // of every segment that is not yet deleted
  std::uint64_t unwritten_bytes_ = 0;
  std::uint64_t failures_ = 0;
  std::vector<Write> writes_;
  std::vector<std::pair<std::uint64_t, std::uint64_t>> removals_;  // segment and size
  std::uint64_t removal_bytes_ = 0;
  std::deque<Queue*> readers_;
  Queue* being_read_ = nullptr;
  std::unordered_set<Queue*> queues_;
  std::unordered_set<Queue*> waiting_for_room_;
  Instant last_progress_;
  bool working_ = false;
  // Switches to `cached` when direct writes are too slow, and back once the log is empty. Only
  // work() uses it.
  WritePath path_ = WritePath::direct;
};

}  // namespace spillway::store
