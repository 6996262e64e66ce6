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
constexpr std::uint64_t kExtentCost = 64;

}  // namespace

SpillLog::Queue::Queue(SpillLog& log, std::function<void()> wake)
    : log_(log), wake_(std::move(wake)) {
  const std::scoped_lock lock(log_.mutex_);
  log_.queues_.insert(this);
}

SpillLog::Queue::~Queue() {
  const std::scoped_lock lock(log_.mutex_);
  log_.queues_.erase(this);
  while (!extents_.empty()) release_front();
  log_.waiting_for_room_.erase(this);
  if (reading_) std::erase(log_.readers_, this);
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
  const bool was_idle = !log_.has_work();
  const std::uint64_t unwritten_before = log_.unwritten_bytes_;
  log_.reset_stall_clock_if_idle();
  for (const FrameRef& frame : frames) {
    const auto segment = log_.place(frame);
    const std::uint64_t begin = frame->spill_offset - segment->first;
    add(segment, {static_cast<std::uint32_t>(begin),
                  static_cast<std::uint32_t>(begin + record_size(*frame))});
  }
  if (was_idle || (unwritten_before < kWakeThreshold && log_.unwritten_bytes_ >= kWakeThreshold)) {
    log_.work_arrived_.notify_one();
  }
}

std::vector<FrameRef> SpillLog::Queue::read() {
  const std::scoped_lock lock(log_.mutex_);
  if (loaded_.empty() && !reading_ && !failed_ && !extents_.empty()) {
    reading_ = true;
    log_.reset_stall_clock_if_idle();
    log_.readers_.push_back(this);
    log_.work_arrived_.notify_one();
  }
  return std::exchange(loaded_, {});
}

void SpillLog::Queue::set_parked(bool parked) {
  const std::scoped_lock lock(log_.mutex_);
  if (std::exchange(parked_, parked) == parked) return;
  for (const Extent& extent : extents_) count_parked_pin(extent.segment, parked);
}

std::optional<policy::LimitKind> SpillLog::Queue::fault() {
  const std::scoped_lock lock(log_.mutex_);
  if (std::exchange(failures_seen_, log_.failures_) != log_.failures_ && !failed_) {
    failed_ = std::ranges::any_of(
        extents_, [](const Extent& extent) { return extent.segment->second.failed; });
  }
  if (failed_) return policy::LimitKind::disk_error;

  // Space that is about to be freed counts as free, so that no session is evicted needlessly.
  if (log_.disk_bytes_ - log_.removal_bytes_ > log_.disk_budget_) {
    const auto& parked_pins = log_.parked_pins_;
    if (parked_pins.empty() ? pins(log_.segments_.begin()->first)
                            : parked_ && pins(parked_pins.begin()->first)) {
      return policy::LimitKind::disk_budget;
    }
  }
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

void SpillLog::Queue::add(SegmentRef segment, Run run) {
  std::uint64_t cost = kRunCost;
  if (extents_.empty() || extents_.back().segment != segment ||
      extents_.back().runs.back().end > run.begin) {
    extents_.push_back({segment});
    ++segment->second.pins;
    if (parked_) count_parked_pin(segment, true);
    cost += kExtentCost;
  } else if (extents_.back().runs.back().end == run.begin) {
    extents_.back().runs.back().end = run.end;
    return;
  }
  extents_.back().runs.push_back(run);
  index_bytes_ += cost;
  log_.memory_.charge(cost);
}

std::vector<Run> SpillLog::Queue::next_runs(std::size_t bytes) const {
  const auto runs = std::span(extents_.front().runs).subspan(extents_.front().runs_read);
  const std::uint64_t reach = runs.front().begin + bytes;
  return {runs.begin(),
          std::ranges::find_if(runs, [&](const Run& run) { return run.begin >= reach; })};
}

void SpillLog::Queue::accept(std::vector<FrameRef> frames) {
  Extent& extent = extents_.front();
  for (const FrameRef& frame : frames) {
    Run& run = extent.runs[extent.runs_read];
    run.begin += static_cast<std::uint32_t>(record_size(*frame));
    if (run.begin == run.end) ++extent.runs_read;
  }
  if (extent.runs_read == extent.runs.size()) release_front();
  loaded_ = std::move(frames);
}

void SpillLog::Queue::release_front() {
  const std::uint64_t cost = kExtentCost + kRunCost * extents_.front().runs.size();
  index_bytes_ -= cost;
  log_.memory_.refund(cost);
  if (parked_) count_parked_pin(extents_.front().segment, false);
  log_.unpin(extents_.front().segment);
  extents_.pop_front();
}

bool SpillLog::Queue::pins(std::uint64_t segment) const {
  return std::ranges::any_of(
      extents_, [&](const Extent& extent) { return extent.segment->first == segment; });
}

void SpillLog::Queue::count_parked_pin(SegmentRef segment, bool is_added) {
  std::size_t& count = log_.parked_pins_[segment->first];
  if (is_added ? ++count > 0 : --count > 0) return;
  log_.parked_pins_.erase(segment->first);
  // It is now other queues' turn to get the fault.
  if (log_.over_budget()) wake_all(log_.queues_);
}

}  // namespace spillway::store
