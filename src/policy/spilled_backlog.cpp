#include "policy/spilled_backlog.hpp"

#include <algorithm>

#include "policy/gap_notices.hpp"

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

  for (const FrameRef& frame : frames) size_.add(*frame);
  if (!disk_) return hold(frames);
  for (const FrameRef& frame : frames) {
    on_disk_.add(*frame);
    switches_on_disk_ += GapNotices::is_switch(*frame) ? 1U : 0U;
  }
  disk_->append(frames);
}

bool SpilledBacklog::write_batch(FrameSink& sink) {
  if (has_lost_reply_) return false;
  if (loaded_.empty()) {
    hold(disk_->read());
    if (loaded_.empty()) return false;
    for (const FrameRef& frame : loaded_) {
      on_disk_.remove(*frame);
      switches_on_disk_ -= GapNotices::is_switch(*frame) ? 1U : 0U;
    }
    close_disk_if_read();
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

std::optional<Gap> SpilledBacklog::take_loss() {
  const auto loss = disk_ && loaded_.empty() ? disk_->take_loss() : std::nullopt;
  if (!loss) return std::nullopt;
  has_lost_reply_ = loss->kind
                        ? loss->kind != FrameKind::event && loss->kind != FrameKind::meta_event
                        : on_disk_.replies > 0;
  if (has_lost_reply_) return std::nullopt;
  has_met_loss_ = true;
  write_off_events(1);
  close_disk_if_read();
  Gap gap = Gap::of_all("corrupt");
  if (loss->kind) gap.dropped = 1;
  return gap;
}

void SpilledBacklog::prepend(const FrameRef& notice) {
  size_.add(*notice);
  hold({&notice, 1});
}

void SpilledBacklog::write_off_events(std::uint64_t count) {
  on_disk_.events -= count;
  size_.events -= count;
  events_written_ += count;
  corrupt_ += count;
}

void SpilledBacklog::close_disk_if_read() {
  if (has_met_loss_ ? !disk_->is_read_to_end() : !on_disk_.empty()) return;
  write_off_events(on_disk_.events);
  size_.bytes -= std::exchange(on_disk_, {}).bytes;
  has_met_loss_ = false;
  disk_.reset();
}

void SpilledBacklog::hold(std::span<const FrameRef> frames) {
  for (const FrameRef& frame : frames) share_.hold(*frame, sizeof frame);
  loaded_.insert(loaded_.end(), frames.begin(), frames.end());
}

}  // namespace spillway::policy
