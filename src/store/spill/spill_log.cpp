#include "store/spill/spill_log.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "store/spill/spill_queue.hpp"

namespace spillway::store {
namespace {

constexpr std::uint64_t kKiB = 1024;
constexpr std::uint64_t kMiB = kKiB * kKiB;

// How long a small write is delayed, so that it can be batched with later ones.
constexpr auto kGatherTime = std::chrono::milliseconds(10);
// Only a very large event leaves more than this unwritten. Writing it directly could take so long
// that a slow disk would seem stalled.
constexpr std::uint64_t kMaxDirectBytes = 16 * kMiB;

}  // namespace

SpillLog::SpillLog(SegmentFiles& files, std::uint64_t disk_budget, policy::MemoryBudget& memory,
                   const Clock& clock)
    : files_(files),
      disk_budget_(disk_budget),
      segment_size_(std::clamp(disk_budget / 16, 4 * kKiB, 32 * kMiB)),
      memory_(memory),
      clock_(clock) {}

SpillLog::~SpillLog() { work(); }

std::unique_ptr<policy::SpillQueue> SpillLog::open(std::function<void()> wake) {
  return std::make_unique<Queue>(*this, std::move(wake));
}

bool SpillLog::work() {
  std::unique_lock lock(mutex_);
  if (!has_work()) return false;
  working_ = true;
  remove_unneeded(lock);
  write_waiting(lock);
  for (std::size_t turns = readers_.size(); turns > 0 && !readers_.empty(); --turns) {
    read_next(lock);
  }
  working_ = false;
  if (!over_budget()) {
    wake_all(waiting_for_room_);
    waiting_for_room_.clear();
  } else if (removals_.empty()) {
    // The queues that pin the oldest segment will get an error from fault().
    wake_all(queues_);
  }
  return true;
}

void SpillLog::run(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    {
      std::unique_lock lock(mutex_);
      work_arrived_.wait(lock, stop, [this] { return has_work(); });
      work_arrived_.wait_for(lock, stop, kGatherTime, [this] {
        return unwritten_bytes_ >= kMiB || !readers_.empty() || !removals_.empty() || over_budget();
      });
    }
    work();
  }
}

std::uint64_t SpillLog::disk_bytes() const {
  const std::scoped_lock lock(mutex_);
  return disk_bytes_;
}

// Assigns the frame a position in the log, unless it already has a valid one.
SpillLog::SegmentRef SpillLog::place(const FrameRef& frame) {
  const auto holding = [this](std::uint64_t position) {
    auto segment = segments_.upper_bound(position);
    if (segment == segments_.begin()) return segments_.end();
    --segment;
    const bool holds = position < segment->first + segment->second.size && !segment->second.failed;
    return holds ? segment : segments_.end();
  };
  if (frame->spill_offset != Frame::kNotSpilled) {
    if (const auto segment = holding(frame->spill_offset); segment != segments_.end()) {
      return segment;
    }
  }

  auto segment = holding(end_ - 1);
  if (segment == segments_.end() || segment->second.size >= segment_size_) {
    segment = segments_.try_emplace(end_).first;
  }
  if (writes_.empty() || writes_.back().segment != segment->first) {
    writes_.push_back({segment->first, segment->second.size});
  }
  writes_.back().frames.push_back(frame);
  frame->spill_offset = end_;
  const std::uint64_t size = record_size(*frame);
  end_ += size;
  segment->second.size += size;
  disk_bytes_ += size;
  unwritten_bytes_ += frame->footprint();
  return segment;
}

void SpillLog::unpin(SegmentRef segment) {
  if (--segment->second.pins > 0) return;
  reset_stall_clock_if_idle();
  removals_.emplace_back(segment->first, segment->second.size);
  removal_bytes_ += segment->second.size;
  segments_.erase(segment);
  work_arrived_.notify_one();
}

// Whether a backlog is waiting for the disk while the memory budget is exceeded.
bool SpillLog::is_throttling_senders() const {
  return !waiting_for_room_.empty() && memory_.used() > memory_.limit();
}

// Restarts the stall clock if the log was idle, because idle time is not a stall.
void SpillLog::reset_stall_clock_if_idle() {
  if (!working_ && !has_work()) last_progress_ = clock_.now();
}

void SpillLog::write_waiting(std::unique_lock<std::mutex>& lock) {
  for (Write& write : std::exchange(writes_, {})) {
    auto segment = segments_.find(write.segment);
    const bool needed = segment != segments_.end() && !segment->second.failed;
    const WritePath path = unwritten_bytes_ > kMaxDirectBytes ? WritePath::cached : path_;
    lock.unlock();
    const auto failure =
        needed ? files_.write(write.segment, write.offset, write.frames, path) : std::nullopt;
    std::uint64_t freed = 0;
    for (const FrameRef& frame : std::exchange(write.frames, {})) freed += frame->footprint();
    if (failure) spdlog::error("spilling failed: {}", failure->message);
    lock.lock();

    if (is_throttling_senders()) path_ = WritePath::cached;
    unwritten_bytes_ -= freed;
    last_progress_ = clock_.now();
    segment = segments_.find(write.segment);
    if (!failure || segment == segments_.end()) continue;
    segment->second.failed = true;
    ++failures_;
    wake_all(queues_);
  }
}

void SpillLog::read_next(std::unique_lock<std::mutex>& lock) {
  // Where possible, all queues together load at most a sixteenth of the memory budget. This memory
  // is on top of the budget, because the allocator keeps what backlogs freed for the threads that
  // freed it.
  const std::size_t bytes = std::clamp(memory_.limit() / 16 / queues_.size(), 8 * kKiB, kMiB);
  being_read_ = readers_.front();
  readers_.pop_front();
  const std::uint64_t segment = being_read_->extents_.front().segment->first;
  const std::vector<Run> runs = being_read_->next_runs(bytes);
  // The runs may reach into frames that are still waiting to be written.
  if (std::ranges::any_of(writes_, [&](const Write& write) {
        return write.segment == segment && write.offset < runs.back().end;
      })) {
    write_waiting(lock);
  }

  lock.unlock();
  auto frames = files_.read(segment, runs, bytes);
  lock.lock();

  last_progress_ = clock_.now();
  Queue* const queue = std::exchange(being_read_, nullptr);
  if (queue == nullptr) return;
  queue->reading_ = false;
  if (!frames) spdlog::error("reading back a backlog failed: {}", frames.error().message);
  queue->failed_ = queue->failed_ || !frames || queue->extents_.front().segment->second.failed;
  if (!queue->failed_) queue->accept(std::move(*frames));
  queue->wake_();
}

void SpillLog::remove_unneeded(std::unique_lock<std::mutex>& lock) {
  for (const auto& [segment, size] : std::exchange(removals_, {})) {
    lock.unlock();
    files_.remove(segment);
    lock.lock();
    disk_bytes_ -= size;
    removal_bytes_ -= size;
    if (disk_bytes_ == 0) path_ = WritePath::direct;
    last_progress_ = clock_.now();
  }
}

void SpillLog::wake_all(const std::unordered_set<Queue*>& queues) {
  for (Queue* queue : queues) queue->wake_();
}

}  // namespace spillway::store
