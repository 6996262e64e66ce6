#include "policy/settled_backlog.hpp"

#include <algorithm>

namespace spillway::policy {
namespace {

// Marks thin out as a backlog ages, so their number grows with the logarithm of its age.
constexpr int kMarksPerAge = 128;
constexpr Duration kFinestMark = std::chrono::milliseconds(5);

}  // namespace

SettledBacklog::~SettledBacklog() {
  for (const FrameRef& frame : std::span(next_).subspan(next_taken_)) {
    share_.release(*frame, sizeof frame);
  }
}

std::optional<Instant> SettledBacklog::oldest_event() const {
  if (size_.events == 0) return std::nullopt;
  return marks_.front().queued_at;
}

void SettledBacklog::append(std::span<const FrameRef> frames, Instant queued_at, Instant now) {
  if (size_.events == 0) marks_.clear();
  if (marks_.empty() ||
      queued_at - marks_.back().queued_at >=
          std::max(kFinestMark, (now - marks_.front().queued_at) / kMarksPerAge)) {
    marks_.push_back({events_out_ + size_.events, queued_at});
  }

  const std::uint64_t bytes_before = size_.bytes;
  for (const FrameRef& frame : frames) size_.add(*frame);
  if (!disk_) return hold(frames);
  spilled_bytes_ += size_.bytes - bytes_before;
  disk_->append(frames);
}

bool SettledBacklog::offer(Sink& sink) {
  if (next_.empty()) {
    hold(disk_->read());
    if (next_.empty()) return false;
    for (const FrameRef& frame : next_) spilled_bytes_ -= frame->size();
    if (spilled_bytes_ == 0) disk_.reset();
  }

  const auto waiting = std::span(next_).subspan(next_taken_);
  for (FrameRef& frame : waiting.first(sink.write(waiting))) {
    events_out_ += frame->is_event() ? 1U : 0U;
    size_.remove(*frame);
    share_.release(*frame, sizeof frame);
    frame.reset();
    ++next_taken_;
  }
  if (next_taken_ == next_.size()) {
    next_.clear();
    next_taken_ = 0;
  }
  while (marks_.size() > 1 && marks_[1].first_event <= events_out_) marks_.pop_front();
  return true;
}

void SettledBacklog::hold(std::span<const FrameRef> frames) {
  for (const FrameRef& frame : frames) share_.hold(*frame, sizeof frame);
  next_.insert(next_.end(), frames.begin(), frames.end());
}

}  // namespace spillway::policy
