// The disk storage for backlogs that exceed the memory budget: append-only segments, shared by all
// backlogs. A frame is written once, however many backlogs hold it, and a segment is deleted when
// no backlog needs it, or compacted when space is short. Routing threads only update the index; all
// I/O happens in work(), on another thread.
#pragma once

#include <boost/intrusive/list.hpp>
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

  // A queue's ascending runs in one segment, which it pins.
  struct Extent : boost::intrusive::list_base_hook<> {
    std::uint64_t segment = 0;
    std::vector<Run> runs;
    std::vector<Run> bases;  // the records that its head records refer to
    std::size_t runs_read = 0;
    std::uint64_t bytes = 0;  // what it still needs of the segment
  };

  struct Segment {
    std::uint64_t end = 0;   // the offset of the next record
    std::uint64_t size = 0;  // the same, until it is compacted
    std::uint64_t dead = 0;  // the part of `size` that no queue needed when it was last measured
    boost::intrusive::list<Extent> extents;
    bool is_measured = true;  // no queue has let go of a record since
    bool is_sealed = false;   // it gets no more records, and its records no more readers
    bool failed = false;
  };

  using SegmentRef = std::map<std::uint64_t, Segment>::iterator;

  struct Write {
    std::uint64_t offset;
    std::vector<FrameRef> frames;
  };

  // A record's position in the log is its segment's number, followed by 32 bits of offset.
  static constexpr int kOffsetBits = 32;
  // The frame must have a position.
  static Run run_of(const Frame& frame) {
    return {static_cast<std::uint32_t>(frame.spill_offset),
            static_cast<std::uint32_t>(frame.spill_offset + record_size(frame))};
  }

  // These need the lock held. Those that take it as a parameter release it during I/O.
  SegmentRef place(const FrameRef& frame);
  SegmentRef place_head(Frame& frame);
  // The segment that has the frame's record, if that may get more readers, or else end().
  SegmentRef segment_of(const Frame& frame);
  SegmentRef newest_with_room();
  // Returns the record's position.
  std::uint64_t append(SegmentRef segment, FrameRef record);
  void unpin(Extent& extent);
  bool over_budget() const { return disk_bytes_ > disk_budget_; }
  // Space that is about to be freed counts as free, so that no session is evicted needlessly.
  bool needs_space() const { return disk_bytes_ - removal_bytes_ > disk_budget_; }
  bool has_work() const {
    return !writes_.empty() || !readers_.empty() || !removals_.empty() || reclaiming_ ||
           needs_space();
  }
  bool is_throttling_senders() const;
  void reset_stall_clock_if_idle();
  void write_waiting(std::unique_lock<std::mutex>& lock);
  void read_next(std::unique_lock<std::mutex>& lock);
  void remove_unneeded(std::unique_lock<std::mutex>& lock);
  static void wake_all(const std::unordered_set<Queue*>& queues);
  void fail(SegmentRef segment);

  // In spill_reclaim.cpp.
  void reclaim(std::unique_lock<std::mutex>& lock);
  SegmentRef find_sparsest(std::unique_lock<std::mutex>& lock);
  static std::vector<Run> live_runs(const Segment& segment, std::unique_lock<std::mutex>& lock);
  void compact(SegmentRef segment, std::unique_lock<std::mutex>& lock);
  void evict_largest();

  SegmentFiles& files_;
  const std::uint64_t disk_budget_;
  const std::uint64_t segment_size_;
  policy::MemoryBudget& memory_;
  const Clock& clock_;

  mutable std::mutex mutex_;
  std::condition_variable_any work_arrived_;
  std::map<std::uint64_t, Segment> segments_;
  std::uint64_t next_segment_ = 0;
  std::uint64_t disk_bytes_ = 0;  // of every segment that is not yet deleted
  std::uint64_t unwritten_bytes_ = 0;
  std::uint64_t failures_ = 0;
  std::map<std::uint64_t, Write> writes_;                          // by segment
  std::vector<std::pair<std::uint64_t, std::uint64_t>> removals_;  // segment and size
  std::uint64_t removal_bytes_ = 0;
  std::deque<Queue*> readers_;
  Queue* being_read_ = nullptr;
  std::unordered_set<Queue*> queues_;
  std::unordered_set<Queue*> waiting_for_room_;
  Instant last_progress_;
  bool working_ = false;
  bool reclaiming_ = false;  // the budget was passed, and sparse segments may be left
  std::size_t next_evictions_ = 1;
  // Switches to `cached` when direct writes are too slow, and back once the log is empty. Only
  // work() uses it.
  WritePath path_ = WritePath::direct;
  std::optional<std::uint64_t> last_damage_;  // the position that work() logged last
};

}  // namespace spillway::store
