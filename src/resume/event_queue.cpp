#include "resume/event_queue.hpp"

#include <algorithm>

namespace spillway::resume {

policy::BacklogReport EventQueue::report() const {
  policy::BacklogReport sum{.enqueued = dropped_, .dropped = dropped_, .policy = policy_.policy};
  for (const QueueSegment& segment : segments_) sum.add_waiting(segment.report());
  for (const auto& [id, one] : set_aside_) sum.add_waiting(one.front().report());
  return sum;
}

void EventQueue::set_policy(const SlowClientPolicy& policy) {
  policy_ = policy;
  for (QueueSegment& segment : segments_) segment.set_policy(policy);
  for (auto& [id, one] : set_aside_) one.front().set_policy(policy);
}

QueueSegment& EventQueue::newest() {
  return segments_.empty() ? insert(segments_, segments_.end()) : segments_.back();
}

QueueSegment& EventQueue::imported(bool was_sent) {
  newest();
  const auto last = std::prev(segments_.end());
  if (last == segments_.begin()) return insert(segments_, last);
  // Within a segment, the frames that were sent come first.
  QueueSegment& before_last = *std::prev(last);
  return was_sent && before_last.has_unsent() ? insert(segments_, last) : before_last;
}

void EventQueue::put_back(UnconfirmedFrames& frames) {
  newest();
  segments_.front().sent().prepend(frames);
}

bool EventQueue::skip_through(PublicationId id, LastConfirmed& last) {
  // Only the first segment with sent frames has those of the latest connection.
  const auto segment = std::ranges::find_if(
      segments_, [](QueueSegment& candidate) { return !candidate.sent().empty(); });
  if (segment == segments_.end()) return false;
  const auto frames = segment->sent().frames();
  const auto found = std::ranges::find_if(
      frames, [id](const FrameRef& frame) { return frame->label().publication == id; });
  if (found == frames.end()) return false;
  std::for_each(frames.begin(), found + 1, [&](const FrameRef& frame) { last.note(*frame); });
  segment->sent().erase_front(static_cast<std::size_t>(found + 1 - frames.begin()));
  return true;
}

QueueSegment& EventQueue::set_aside(SubscriptionId subscription) {
  Segments& one = set_aside_[subscription];
  if (one.empty()) {
    QueueSegment& segment = insert(one, one.end());
    segment.set_aside_for = subscription;
    segment.set_parked(true);
    segment.charge();  // max_sessions bounds the other segments, but not these
  }
  return one.front();
}

void EventQueue::restore(SubscriptionId subscription) {
  const auto entry = set_aside_.extract(subscription);
  if (entry.empty()) return;
  newest();  // so that new events do not join the restored segment
  segments_.splice(segments_.begin(), entry.mapped());
  segments_.front().set_aside_for = {};
  segments_.front().set_parked(reader_ == nullptr);
}

void EventQueue::restore_all() {
  while (!set_aside_.empty()) restore(set_aside_.begin()->first);
}

void EventQueue::discard_set_aside(SubscriptionId subscription) {
  const auto entry = set_aside_.extract(subscription);
  if (entry.empty()) return;
  dropped_ += entry.mapped().front().report().undelivered();
}

void EventQueue::set_reader(QueueReader* reader) {
  reader_ = reader;
  for (QueueSegment& segment : segments_) segment.set_parked(reader == nullptr);
}

void EventQueue::drain() {
  while (reader_ != nullptr && !segments_.empty() && segments_.front().drain(*reader_)) {
    dropped_ += segments_.front().report().dropped;
    segments_.pop_front();
  }
}

QueueReader* EventQueue::reader_of(const QueueSegment& segment) {
  return !segments_.empty() && &segment == &segments_.front() ? reader_ : nullptr;
}

void EventQueue::on_flushed(QueueSegment& segment) {
  const auto eviction = segment.eviction();
  if (!eviction) return owner_.on_flushed();
  if (segment.set_aside_for == SubscriptionId{}) return owner_.on_evicted(*eviction);
  owner_.on_set_aside_evicted(segment.set_aside_for);
}

void EventQueue::on_slow(policy::LimitKind limit, const policy::BacklogReport& report) {
  ++slow_segments_;
  owner_.on_slow(limit, report);
}

void EventQueue::on_recovered(std::uint64_t dropped) {
  if (--slow_segments_ == 0) owner_.on_recovered(dropped);
}

void EventQueue::on_congested(bool congested) {
  if (congested) {
    ++congested_segments_;
  } else if (--congested_segments_ == 0) {
    owner_.on_congestion_ended();
  }
}

QueueSegment& EventQueue::insert(Segments& list, Segments::iterator before) {
  QueueSegment::Owner& owner = *this;
  QueueSegment& segment = *list.emplace(before, context_, owner, serializer_, policy_);
  segment.set_parked(reader_ == nullptr);
  return segment;
}

}  // namespace spillway::resume
