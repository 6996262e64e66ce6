// How the spill log gets back within its budget: it compacts segments, and only when that frees too
// little does it evict the queue that holds the most.
#include <algorithm>
#include <numeric>

#include "base/log.hpp"
#include "store/spill/spill_log.hpp"
#include "store/spill/spill_queue.hpp"

namespace spillway::store {
namespace {

// To spare a session, a segment is compacted if one part in this many is dead. Once the log is
// within its budget, it takes half.
constexpr std::uint64_t kDeadPartToSpare = 16;

std::uint64_t size_of_runs(std::span<const Run> runs) {
  return std::transform_reduce(runs.begin(), runs.end(), std::uint64_t{0}, std::plus{},
                               [](const Run& run) { return std::uint64_t{run.size()}; });
}

// Sorts the runs, and joins those that overlap or touch.
std::vector<Run> union_of(std::vector<Run> runs) {
  std::ranges::sort(runs, {}, &Run::begin);
  std::vector<Run> joined;
  for (const Run& run : runs) {
    if (joined.empty() || joined.back().end < run.begin) joined.push_back(run);
    joined.back().end = std::max(joined.back().end, run.end);
  }
  return joined;
}

}  // namespace

// Takes one step, so that reads and writes go on in between.
void SpillLog::reclaim(std::unique_lock<std::mutex>& lock) {
  reclaiming_ = true;
  const auto sparsest = find_sparsest(lock);
  const std::uint64_t part = needs_space() ? kDeadPartToSpare : 2;
  if (sparsest != segments_.end() && sparsest->second.dead * part >= sparsest->second.size) {
    compact(sparsest, lock);
  } else if (needs_space()) {
    evict_largest();
  } else {
    reclaiming_ = false;
  }
  if (!needs_space()) next_evictions_ = 1;
  last_progress_ = clock_.now();
}

SpillLog::SegmentRef SpillLog::find_sparsest(std::unique_lock<std::mutex>& lock) {
  // Any segment may go while the lock is released.
  for (auto segment = segments_.begin(); segment != segments_.end();) {
    const std::uint64_t number = segment->first;
    if (!std::exchange(segment->second.is_measured, true)) {
      const std::uint64_t size = segment->second.size;
      const std::uint64_t live = size_of_runs(live_runs(segment->second, lock));
      segment = segments_.find(number);
      if (segment != segments_.end()) segment->second.dead = size - live;
      last_progress_ = clock_.now();
    }
    segment = segments_.upper_bound(number);
  }
  const auto dead_fraction = [](const auto& entry) {
    const Segment& segment = entry.second;
    return segment.failed ? 0
                          : static_cast<double>(segment.dead) / static_cast<double>(segment.size);
  };
  const auto sparsest = std::ranges::max_element(segments_, {}, dead_fraction);
  return sparsest == segments_.end() || sparsest->second.failed ? segments_.end() : sparsest;
}

std::vector<Run> SpillLog::live_runs(const Segment& segment, std::unique_lock<std::mutex>& lock) {
  std::vector<Run> runs;
  for (const Extent& extent : segment.extents) {
    const auto unread = std::span(extent.runs).subspan(extent.runs_read);
    runs.insert(runs.end(), unread.begin(), unread.end());
    runs.insert(runs.end(), extent.bases.begin(), extent.bases.end());
  }
  lock.unlock();
  runs = union_of(std::move(runs));
  lock.lock();
  return runs;
}

void SpillLog::compact(SegmentRef segment, std::unique_lock<std::mutex>& lock) {
  const std::uint64_t number = segment->first;
  segment->second.is_sealed = true;
  const std::vector<Run> live = live_runs(segment->second, lock);
  if (writes_.contains(number)) write_waiting(lock);
  segment = segments_.find(number);
  if (segment == segments_.end() || segment->second.failed) return;

  lock.unlock();
  const auto failure = files_.compact(number, live);
  if (failure) spdlog::error("compacting the spill log failed: {}", failure->message);
  lock.lock();

  segment = segments_.find(number);
  if (segment == segments_.end()) return;
  if (failure) return fail(segment);
  const std::uint64_t size = size_of_runs(live);
  disk_bytes_ -= std::exchange(segment->second.size, size) - size;
  segment->second.dead = 0;
  next_evictions_ = 1;
}

// Thousands of queues may hold the same records, which only the last of them frees. So while
// evictions free nothing, each round takes twice as many, of those that are about as large.
void SpillLog::evict_largest() {
  std::vector<Queue*> largest(queues_.begin(), queues_.end());
  const auto count = static_cast<std::ptrdiff_t>(std::min(next_evictions_, largest.size()));
  std::ranges::partial_sort(largest, largest.begin() + count, std::greater{}, &Queue::weight);
  const std::uint64_t most = largest.front()->weight();
  const std::uint64_t removals_before = removal_bytes_;
  std::size_t evicted = 0;
  for (Queue* queue : std::span(largest.begin(), largest.begin() + count)) {
    if (queue->weight() < most - most / kDeadPartToSpare) break;
    queue->evict();
    ++evicted;
  }
  next_evictions_ = removal_bytes_ == removals_before ? 2 * evicted : 1;
}

}  // namespace spillway::store
