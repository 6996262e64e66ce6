#include "store/spill/spill_queue.hpp"

#include <algorithm>

namespace spillway::store {
namespace {

// Unwritten frames do not count against the memory budget, so they have their own limit.
constexpr std::uint64_t kMaxUnwrittenBytes = std::uint64_t{8} << 20;
// The spill thread is woken once this much is unwritten. For less, its own timeout wakes it.
constexpr std::uint64_t kWakeThreshold = std::uint64_t{1} << 20;
constexpr Duration kStallTimeout = std::chrono::seconds(5);
// The memory cost of a run, including a growing vector's spare capacity.
constexpr std::uint64_t kRunCost = 2 * sizeof(Run);
constexpr std::uint64_t kExtentCost = 128;

}  // namespace

SpillLog::Queue::Queue(SpillLog& log, std::function<void()> wake)
    : log_(log), wake_(std::move(wake)) {
  const std::scoped_lock lock(log_.mutex_);
  log_.queues_.insert(this);
}

SpillLog::Queue::~Queue() {
  const std::scoped_lock lock(log_.mutex_);
  log_.queues_.erase(this);
  release_all();
  if (log_.being_read_ == this) log_.being_read_ = nullptr;
}

bool SpillLog::Queue::has_room() {
  const std::scoped_lock lock(log_.mutex_);
  if (log_.unwritten_bytes_ < kMaxUnwrittenBytes && !log_.over_budget()) return true;
  log_.waiting_for_room_.insert(this);
  return false;
}

void SpillLog::Queue::append(std::span<const FrameRef> frames) {
  const std::scoped_lock lock(log_.mutex_);
  if (fault_) return;
  const bool was_idle = !log_.has_work();
  const std::uint64_t unwritten_before = log_.unwritten_bytes_;
  log_.reset_stall_clock_if_idle();
  for (const FrameRef& frame : frames) add(log_.place(frame), *frame);
  if (was_idle || (unwritten_before < kWakeThreshold && log_.unwritten_bytes_ >= kWakeThreshold)) {
    log_.work_arrived_.notify_one();
  }
}

std::vector<FrameRef> SpillLog::Queue::read() {
  const std::scoped_lock lock(log_.mutex_);
  if (loaded_.empty() && !loss_ && !reading_ && !fault_ && !extents_.empty()) {
    reading_ = true;
    log_.reset_stall_clock_if_idle();
    log_.readers_.push_back(this);
    log_.work_arrived_.notify_one();
  }
  return std::exchange(loaded_, {});
}

std::optional<policy::SpillLoss> SpillLog::Queue::take_loss() {
  const std::scoped_lock lock(log_.mutex_);
  return std::exchange(loss_, std::nullopt);
}

bool SpillLog::Queue::is_read_to_end() {
  const std::scoped_lock lock(log_.mutex_);
  return extents_.empty() && loaded_.empty() && !loss_ && !fault_;
}

void SpillLog::Queue::set_parked(bool parked) {
  const std::scoped_lock lock(log_.mutex_);
  parked_ = parked;
}

std::optional<policy::LimitKind> SpillLog::Queue::fault() {
  const std::scoped_lock lock(log_.mutex_);
  const auto has_failed = [this](const Extent& extent) {
    return log_.segments_.at(extent.segment).failed;
  };
  if (std::exchange(failures_seen_, log_.failures_) != log_.failures_ &&
      std::ranges::any_of(extents_, has_failed)) {
    fault_ = policy::LimitKind::disk_error;
  }
  if (fault_) return fault_;

  const bool waits = reading_ || log_.waiting_for_room_.contains(this);
  if (waits && (log_.working_ || log_.has_work()) &&
      log_.clock_.now() - log_.last_progress_ >= kStallTimeout) {
    return policy::LimitKind::disk_stalled;
  }
  // The index itself cannot be spilled, so a backlog of very many short runs is evicted.
  if (index_bytes_ > std::max(log_.memory_.limit(), kMaxUnwrittenBytes))
    return policy::LimitKind::memory;
  return std::nullopt;
}

void SpillLog::Queue::add(SegmentRef segment, const Frame& frame) {
  const Run run = run_of(frame);
  if (extents_.empty() || extents_.back().segment != segment->first ||
      extents_.back().runs.back().end > run.begin) {
    extents_.emplace_back().segment = segment->first;
    segment->second.extents.push_back(extents_.back());
    charge(kExtentCost, 0);
  }
  if (frame.has_base()) add_base(*frame.base());
  std::vector<Run>& runs = extents_.back().runs;
  const bool extends_last = !runs.empty() && runs.back().end == run.begin;
  if (extends_last) {
    runs.back().end = run.end;
  } else {
    runs.push_back(run);
  }
  charge(extends_last ? 0 : kRunCost, run.size());
}

void SpillLog::Queue::add_base(const Frame& base) {
  const Run run = run_of(base);
  Extent& extent = extents_.back();
  if (!extent.bases.empty() && extent.bases.back().begin == run.begin) return;
  extent.bases.push_back(run);
  // The base may be the queue's own previous frame, which is counted already.
  const bool is_counted = !extent.runs.empty() && extent.runs.back().end == run.end;
  charge(kRunCost, is_counted ? 0 : run.size());
}

// Adds to what the last extent takes.
void SpillLog::Queue::charge(std::uint64_t index_bytes, std::uint64_t disk_bytes) {
  extents_.back().bytes += disk_bytes;
  disk_bytes_ += disk_bytes;
  index_bytes_ += index_bytes;
  if (index_bytes > 0) log_.memory_.charge(index_bytes);
}

std::vector<Run> SpillLog::Queue::next_runs(std::size_t bytes) const {
  const auto runs = std::span(extents_.front().runs).subspan(extents_.front().runs_read);
  const std::uint64_t reach = runs.front().begin + bytes;
  return {runs.begin(),
          std::ranges::find_if(runs, [&](const Run& run) { return run.begin >= reach; })};
}

void SpillLog::Queue::accept(std::vector<FrameRef> frames) {
  log_.segments_.at(extents_.front().segment).is_measured = false;
  for (const FrameRef& frame : frames) consume(static_cast<std::uint32_t>(record_size(*frame)));
  loaded_ = std::move(frames);
}

void SpillLog::Queue::skip(const Damage& damage) {
  log_.segments_.at(extents_.front().segment).is_measured = false;
  consume(damage.bytes);
  loss_ = {damage.kind};
}

void SpillLog::Queue::consume(std::uint32_t bytes) {
  Extent& extent = extents_.front();
  Run& run = extent.runs[extent.runs_read];
  run.begin += bytes;
  extent.bytes -= bytes;
  disk_bytes_ -= bytes;
  if (run.begin == run.end && ++extent.runs_read == extent.runs.size()) release_front();
}

void SpillLog::Queue::release_front() {
  Extent& extent = extents_.front();
  const std::uint64_t cost = kExtentCost + kRunCost * (extent.runs.size() + extent.bases.size());
  index_bytes_ -= cost;
  disk_bytes_ -= extent.bytes;
  log_.memory_.refund(cost);
  log_.unpin(extent);
  extents_.pop_front();
}

void SpillLog::Queue::release_all() {
  while (!extents_.empty()) release_front();
  log_.waiting_for_room_.erase(this);
  if (std::exchange(reading_, false)) std::erase(log_.readers_, this);
}

void SpillLog::Queue::evict() {
  if (!fault_) fault_ = policy::LimitKind::disk_budget;
  release_all();
  wake_();
}

}  // namespace spillway::store
