#include "cluster/log/batch_sender.hpp"

namespace spillway::cluster::replicated {

BatchSender::BatchSender(const LogStream& stream, Timers& timers, WriterId writer, Urgency urgency,
                         Duration resend_after, OnStored on_stored)
    : stream_(stream),
      timers_(timers),
      writer_(writer),
      urgency_(urgency),
      resend_after_(resend_after),
      on_stored_(std::move(on_stored)) {}

std::optional<ClusterError> BatchSender::error() const {
  return proposals_.proposed() == proposals_.settled() ? std::nullopt : error_;
}

void BatchSender::start_over() {
  stream_.cancel_calls();
  stored_.clear();
  proposals_.rewind();
}

void BatchSender::send(const LogSequencer& sequencer, Position max_position) {
  const Instant now = timers_.now();
  if (sequencer.generation() == 0) {
    if (now < header_at_) return;
    header_at_ = now + resend_after_;
    // Differs from any generation that this writer has started before.
    const Generation generation =
        (writer_ + static_cast<Generation>(now.time_since_epoch().count())) | 1U;
    return stream_.append({generation, writer_, GenerationHeader{max_position}},
                          [this](auto sequence) {
                            if (!sequence) error_ = sequence.error();
                            if (sequence) on_stored_(*sequence, 0);
                          });
  }

  settle(sequencer);
  if (const std::uint64_t head = proposals_.head(); head != head_) {
    stored_.erase(stored_.begin(), head == 0 ? stored_.end() : stored_.lower_bound(head));
    resend_at_ = now + resend_after_ + allowance_;
    error_.reset();
  } else if (head != 0) {
    // A stored batch need not be resent, unless the sequencer has read it and rejected it.
    const auto stored = stored_.find(head);
    if (stored == stored_.end() ? now >= resend_at_ : stored->second <= sequencer.sequence()) {
      stored_.clear();
      proposals_.rebatch_if_orphaned(sequencer.next_batch_of(writer_));
      proposals_.rewind();
    }
  }
  while (auto batch = proposals_.take(stream_.max_data_size())) {
    batch->position = max_position;
    append(sequencer, std::move(*batch));
  }
  head_ = proposals_.head();
}

void BatchSender::append(const LogSequencer& sequencer, Batch batch) {
  constexpr std::chrono::microseconds kTimePerByte{2};
  allowance_ = {};
  for (const std::string_view piece : batch.pieces) allowance_ += piece.size() * kTimePerByte;
  const std::uint64_t number = batch.number;
  if (number == batch.floor) resend_at_ = timers_.now() + resend_after_ + allowance_;
  batch.seen = sequencer.sequence();
  stream_.append(
      {sequencer.generation(), writer_, std::move(batch)},
      [this, number, seen = sequencer.sequence()](Expected<Sequence, ClusterError> sequence) {
        if (sequence) {
          stored_[number] = *sequence;
          on_stored_(*sequence, seen);
        } else if (number == proposals_.head()) {
          error_ = sequence.error();
        }
      },
      urgency_);
}

}  // namespace spillway::cluster::replicated
