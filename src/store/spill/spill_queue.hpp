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
  void set_parked(bool parked) override;
  std::optional<policy::LimitKind> fault() override;

 private:
  friend class SpillLog;

  // Ascending runs in one segment. The extent pins that segment.
  struct Extent {
    SegmentRef segment;
    std::vector<Run> runs;
    std::size_t runs_read = 0;
  };

  void add(SegmentRef segment, Run run);
  // The next runs that one read of `bytes` can cover.
  std::vector<Run> next_runs(std::size_t bytes) const;
  void accept(std::vector<FrameRef> frames);
  void release_front();
  bool pins(std::uint64_t segment) const;
  void count_parked_pin(SegmentRef segment, bool is_added);

  SpillLog& log_;
  std::function<void()> wake_;
  std::deque<Extent> extents_;
  std::uint64_t index_bytes_ = 0;
  std::vector<FrameRef> loaded_;
  bool reading_ = false;
  bool failed_ = false;
  bool parked_ = false;
  std::uint64_t failures_seen_ = 0;
};

}  // namespace spillway::store
