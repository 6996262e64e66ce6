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
  if (reclaiming_ || needs_space()) reclaim(lock);
  working_ = false;
  if (!over_budget()) {
    wake_all(waiting_for_room_);
    waiting_for_room_.clear();
  }
  return true;
}

void SpillLog::run(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    {
      std::unique_lock lock(mutex_);
      work_arrived_.wait(lock, stop, [this] { return has_work(); });
      work_arrived_.wait_for(lock, stop, kGatherTime, [this] {
        return unwritten_bytes_ >= kMiB || !readers_.empty() || !removals_.empty() || reclaiming_ ||
               over_budget();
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
  if (frame->has_base()) return place_head(*frame);
  auto segment = segment_of(*frame);
  if (segment != segments_.end()) return segment;
  segment = newest_with_room();
  frame->spill_offset = append(segment, frame);
  return segment;
}

// A head joins its base, even in an old or full segment, so that a read needs only one file. Once
// the heads have had a segment's worth of room there, the base is written again.
SpillLog::SegmentRef SpillLog::place_head(Frame& frame) {
  Frame& base = *frame.base();
  auto segment = segment_of(base);
  if (segment != segments_.end() && segment == segment_of(frame)) return segment;
  if (segment == segments_.end() || segment->second.end >= 2 * segment_size_ + record_size(base)) {
    segment = newest_with_room();
    base.spill_offset = append(segment, frame.base());
  }
  frame.spill_offset = append(segment, head_record(frame, run_of(base).begin));
  return segment;
}

SpillLog::SegmentRef SpillLog::segment_of(const Frame& frame) {
  if (frame.spill_offset == Frame::kNotSpilled) return segments_.end();
  const auto segment = segments_.find(frame.spill_offset >> kOffsetBits);
  return segment == segments_.end() || segment->second.is_sealed ? segments_.end() : segment;
}

SpillLog::SegmentRef SpillLog::newest_with_room() {
  if (!segments_.empty()) {
    const auto newest = std::prev(segments_.end());
    if (!newest->second.is_sealed && newest->second.end < segment_size_) return newest;
  }
  return segments_.try_emplace(next_segment_++).first;
}

std::uint64_t SpillLog::append(SegmentRef segment, FrameRef record) {
  const std::uint64_t offset = segment->second.end;
  const std::uint64_t size = record_size(*record);
  segment->second.end += size;
  segment->second.size += size;
  disk_bytes_ += size;
  unwritten_bytes_ += record->footprint();
  writes_.try_emplace(segment->first, Write{offset})
      .first->second.frames.push_back(std::move(record));
  return (segment->first << kOffsetBits) + offset;
}

void SpillLog::unpin(Extent& extent) {
  const auto segment = segments_.find(extent.segment);
  auto& extents = segment->second.extents;
  extents.erase(extents.iterator_to(extent));
  segment->second.is_measured = false;
  if (!extents.empty()) return;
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
  for (auto& [number, write] : std::exchange(writes_, {})) {
    auto segment = segments_.find(number);
    const bool needed = segment != segments_.end() && !segment->second.failed;
    const WritePath path = unwritten_bytes_ > kMaxDirectBytes ? WritePath::cached : path_;
    lock.unlock();
    const auto failure =
        needed ? files_.write(number, write.offset, write.frames, path) : std::nullopt;
    std::uint64_t freed = 0;
    for (const FrameRef& frame : std::exchange(write.frames, {})) freed += frame->footprint();
    if (failure) spdlog::error("spilling failed: {}", failure->message);
    lock.lock();

    if (is_throttling_senders()) path_ = WritePath::cached;
    unwritten_bytes_ -= freed;
    last_progress_ = clock_.now();
    segment = segments_.find(number);
    if (failure && segment != segments_.end()) fail(segment);
  }
}

void SpillLog::fail(SegmentRef segment) {
  segment->second.failed = segment->second.is_sealed = true;
  ++failures_;
  wake_all(queues_);
}

void SpillLog::read_next(std::unique_lock<std::mutex>& lock) {
  // Where possible, all queues together load at most a sixteenth of the memory budget. This memory
  // is on top of the budget, because the allocator keeps what backlogs freed for the threads that
  // freed it.
  const std::size_t bytes = std::clamp(memory_.limit() / 16 / queues_.size(), 8 * kKiB, kMiB);
  being_read_ = readers_.front();
  readers_.pop_front();
  const std::uint64_t segment = being_read_->extents_.front().segment;
  const std::vector<Run> runs = being_read_->next_runs(bytes);
  // The runs may reach into frames that are still waiting to be written.
  const auto waiting = writes_.find(segment);
  if (waiting != writes_.end() && waiting->second.offset < runs.back().end) write_waiting(lock);

  lock.unlock();
  auto frames = files_.read(segment, runs, bytes);
  const auto damage = frames ? std::nullopt : files_.measure_damage(segment, runs.front());
  // Many backlogs may hold the same record.
  const std::uint64_t position = (segment << kOffsetBits) + runs.front().begin;
  if (damage && std::exchange(last_damage_, position) != position) {
    spdlog::error("{} spilled bytes are corrupt, and are left out: {}", damage->bytes,
                  frames.error().message);
  }
  lock.lock();

  last_progress_ = clock_.now();
  Queue* const queue = std::exchange(being_read_, nullptr);
  if (queue == nullptr) return;
  queue->reading_ = false;
  const bool has_failed = !frames && !damage;
  if (has_failed) spdlog::error("reading back a backlog failed: {}", frames.error().message);
  if (has_failed || segments_.at(segment).failed) queue->fault_ = policy::LimitKind::disk_error;
  if (!queue->fault_) damage ? queue->skip(*damage) : queue->accept(std::move(*frames));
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
