// Sends a log's proposals, and again whenever the oldest makes no headway. It belongs to the
// realm's thread.
#pragma once

#include "cluster/log/ledger.hpp"
#include "cluster/log/proposals.hpp"
#include "cluster/log/stream.hpp"

namespace spillway::cluster::replicated {

class Sender {
 public:
  // Where a message has been put, and how far the ledger was when it was sent.
  using OnStored = std::function<void(Sequence stored, Sequence seen)>;

  Sender(const Stream& stream, Timers& timers, WriterId writer, Duration resend_after,
         OnStored on_stored);

  Proposals& proposals() { return proposals_; }
  const Proposals& proposals() const { return proposals_; }
  std::optional<Trouble> trouble() const;

  // The ledger must have caught up. `furthest` is the highest position that it has ever had.
  void send(const Ledger& ledger, Position furthest);
  // What was sent may have gone to a stream that is no more.
  void start_over();

 private:
  void append(const Ledger& ledger, Batch batch);

  Stream stream_;
  Timers& timers_;
  const WriterId writer_;
  const Duration resend_after_;
  const OnStored on_stored_;
  Proposals proposals_;
  std::map<std::uint64_t, Sequence> stored_;  // by batch number
  std::uint64_t head_ = 0;
  Instant resend_at_;
  Duration allowance_{};  // the extra time that the last batch gets for its size
  Instant origin_at_;
  std::optional<Trouble> trouble_;
};

}  // namespace spillway::cluster::replicated
