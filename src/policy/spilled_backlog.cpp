#include "policy/spilled_backlog.hpp"

#include <algorithm>

namespace spillway::policy {
namespace {

// Marks get sparser as a backlog ages, so their number grows with the logarithm of its age.
constexpr int kMarksPerAge = 128;
constexpr Duration kMinMarkInterval = std::chrono::milliseconds(5);
constexpr std::uint64_t kMaxWriteBytes = std::uint64_t{1} << 20;

}  // namespace

SpilledBacklog::~SpilledBacklog() {
  for (const FrameRef& frame : std::span(loaded_).subspan(loaded_written_)) {
    share_.release(*frame, sizeof frame);
  }
}

std::optional<Instant> SpilledBacklog::oldest_event() const {
  if (size_.events == 0) return std::nullopt;
  return marks_.front().queued_at;
}

void SpilledBacklog::append(std::span<const FrameRef> frames, Instant queued_at, Instant now) {
  if (size_.events == 0) marks_.clear();
  if (marks_.empty() ||
      queued_at - marks_.back().queued_at >=
          std::max(kMinMarkInterval, (now - marks_.front().queued_at) / kMarksPerAge)) {
    marks_.push_back({events_written_ + size_.events, queued_at});
  }

  const std::uint64_t bytes_before = size_.bytes;
  for (const FrameRef& frame : frames) size_.add(*frame);
  if (!disk_) return hold(frames);
  spilled_bytes_ += size_.bytes - bytes_before;
  disk_->append(frames);
}

bool SpilledBacklog::write_batch(FrameSink& sink) {
  if (loaded_.empty()) {
    hold(disk_->read());
    if (loaded_.empty()) return false;
    for (const FrameRef& frame : loaded_) spilled_bytes_ -= frame->size();
    if (spilled_bytes_ == 0) disk_.reset();
  }

  const auto waiting = std::span(loaded_).subspan(loaded_written_);
  for (FrameRef& frame : waiting.first(sink.write(first_bytes(waiting, kMaxWriteBytes)))) {
    events_written_ += frame->is_event() ? 1U : 0U;
    size_.remove(*frame);
    share_.release(*frame, sizeof frame);
    frame.reset();
    ++loaded_written_;
  }
  if (loaded_written_ == loaded_.size()) {
    loaded_.clear();
    loaded_written_ = 0;
  }
  while (marks_.size() > 1 && marks_[1].first_event <= events_written_) marks_.pop_front();
  return true;
}

void SpilledBacklog::hold(std::span<const FrameRef> frames) {
  for (const FrameRef& frame : frames) share_.hold(*frame, sizeof frame);
  loaded_.insert(loaded_.end(), frames.begin(), frames.end());
}

}  // namespace spillway::policy
