// Appends this node's proposals to the log's stream, and resends them whenever the oldest batch
// times out. Owned by the realm's thread.
#pragma once

#include "cluster/log/log_sequencer.hpp"
#include "cluster/log/log_stream.hpp"
#include "cluster/log/proposal_queue.hpp"

namespace spillway::cluster::replicated {

class BatchSender {
 public:
  // Receives the sequence that a message was stored at, and the sequencer's when it was sent.
  using OnStored = std::function<void(Sequence stored, Sequence seen)>;

  BatchSender(const LogStream& stream, Timers& timers, WriterId writer, Urgency urgency,
              Duration resend_after, OnStored on_stored);

  WriterId writer() const { return writer_; }
  ProposalQueue& proposals() { return proposals_; }
  const ProposalQueue& proposals() const { return proposals_; }
  std::optional<ClusterError> error() const;

  // Drops the proposals that the sequencer has accepted.
  void settle(const LogSequencer& sequencer) {
    proposals_.settle(sequencer.next_batch_of(writer_));
  }
  // The sequencer must have caught up. `max_position` is the highest position that it has had.
  void send(const LogSequencer& sequencer, Position max_position);
  // Resends everything, since what was sent may have gone to a stream that was wiped.
  void start_over();

 private:
  void append(const LogSequencer& sequencer, Batch batch);

  LogStream stream_;
  Timers& timers_;
  const WriterId writer_;
  const Urgency urgency_;
  const Duration resend_after_;
  const OnStored on_stored_;
  ProposalQueue proposals_;
  std::map<std::uint64_t, Sequence> stored_;  // by batch number
  std::uint64_t head_ = 0;
  Instant resend_at_;
  Duration allowance_{};  // for the size of the last batch
  Instant header_at_;
  std::optional<ClusterError> error_;
};

}  // namespace spillway::cluster::replicated
