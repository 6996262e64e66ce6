// One backlog's part of the spill log: a list of runs in its segments. The outbox's thread calls
// the public methods; the log's lock guards everything.
#pragma once

#include <deque>
#include <functional>
#include <vector>

#include "store/spill/spill_log.hpp"

namespace spillway::store {

class SpillLog::Queue : public policy::SpillQueue {
 public:
  Queue(SpillLog& log, std::function<void()> wake);
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  ~Queue() override;

  bool has_room() override;
  void append(std::span<const FrameRef> frames) override;
  std::vector<FrameRef> read() override;
  std::optional<policy::SpillLoss> take_loss() override;
  bool is_read_to_end() override;
  void set_parked(bool parked) override;
  std::optional<policy::LimitKind> fault() override;

 private:
  friend class SpillLog;

  void add(SegmentRef segment, const Frame& frame);
  void add_base(const Frame& base);
  void charge(std::uint64_t index_bytes, std::uint64_t disk_bytes);
  // The next runs that one read of `bytes` can cover.
  std::vector<Run> next_runs(std::size_t bytes) const;
  void accept(std::vector<FrameRef> frames);
  void skip(const Damage& damage);
  void consume(std::uint32_t bytes);
  void release_front();
  void release_all();
  std::uint64_t weight() const { return policy::eviction_weight(disk_bytes_, parked_); }
  // Frees its records at once, without waiting for the owner to see the fault.
  void evict();

  SpillLog& log_;
  std::function<void()> wake_;
  std::deque<Extent> extents_;
  std::uint64_t index_bytes_ = 0;
  std::uint64_t disk_bytes_ = 0;  // includes records that other queues hold too
  std::vector<FrameRef> loaded_;
  std::optional<policy::SpillLoss> loss_;
  bool reading_ = false;
  std::optional<policy::LimitKind> fault_;
  bool parked_ = false;
  std::uint64_t failures_seen_ = 0;
};

}  // namespace spillway::store
