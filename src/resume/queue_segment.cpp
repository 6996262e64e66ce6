#include "resume/queue_segment.hpp"

namespace spillway::resume {
namespace {

// One loop turn can bring many events for many clients, and they are under no budget until flushed.
constexpr std::size_t kMaxUnflushedBytes = std::size_t{64} << 10;

// Roughly the memory of a segment and its backlog, without frames.
constexpr std::uint64_t kSegmentCost = 3072;

}  // namespace

QueueSegment::QueueSegment(Context& context, Owner& owner, Serializer serializer,
                           const SlowClientPolicy& policy)
    : context_(context),
      owner_(owner),
      sent_(context.memory),
      outbox_(context.outboxes, *this, *this, context.parked_peer(serializer).info()) {
  outbox_.set_policy(policy);
  outbox_.enable_gap_notices(kQueuedNotices);
}

QueueSegment::~QueueSegment() {
  outbox_.close();
  on_recovered(0);
  context_.totals.count(policy::DropReason::session_ended, sent_.events());
  if (is_charged_) context_.memory.remove(kSegmentCost);
}

void QueueSegment::push(const FrameRef& event) {
  outbox_.push(event);
  if (outbox_.pending_bytes() >= kMaxUnflushedBytes) flush();
}

bool QueueSegment::drain(QueueReader& reader) {
  while (!sent_.empty() && reader.has_room()) {
    reader.take(sent_.frames().front(), true);
    sent_.erase_front(1);
  }
  if (!sent_.empty()) return false;
  if (reader.has_room() && std::exchange(refused_, false)) outbox_.on_writable();
  if (!refused_) flush();
  return outbox_.empty() && !eviction_;
}

void QueueSegment::charge() {
  is_charged_ = true;
  context_.memory.add(kSegmentCost);
  if (!context_.memory.is_over_limit()) return;
  outbox_.close();
  on_evicted(policy::LimitKind::memory);
}

policy::BacklogReport QueueSegment::report() const {
  policy::BacklogReport report = outbox_.report();
  report.queued_events += sent_.events();
  report.queued_bytes += sent_.bytes();
  return report;
}

std::size_t QueueSegment::write(std::span<const FrameRef> frames) {
  QueueReader* reader = sent_.empty() ? owner_.reader_of(*this) : nullptr;
  std::size_t taken = 0;
  while (reader != nullptr && taken < frames.size() && reader->has_room()) {
    reader->take(frames[taken++], false);
  }
  refused_ = taken < frames.size();
  return taken;
}

void QueueSegment::run() {
  flush();
  owner_.on_flushed(*this);
}

std::function<void()> QueueSegment::flush_waker() {
  if (!self_) self_ = std::make_shared<QueueSegment*>(this);
  return [&post = context_.post, weak = std::weak_ptr(self_)] {
    post([weak] {
      if (const auto self = weak.lock()) (*self)->schedule_flush();
    });
  };
}

void QueueSegment::on_slow(policy::LimitKind limit, const policy::BacklogReport& report) {
  slow_ = true;
  owner_.on_slow(limit, report);
}

void QueueSegment::on_recovered(std::uint64_t dropped) {
  if (std::exchange(slow_, false)) owner_.on_recovered(dropped);
}

void QueueSegment::on_evicted(policy::LimitKind reason) {
  eviction_ = reason;
  schedule_flush();
}

}  // namespace spillway::resume
