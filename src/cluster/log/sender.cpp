#include "cluster/log/sender.hpp"

namespace spillway::cluster::replicated {

Sender::Sender(const Stream& stream, Timers& timers, WriterId writer, Duration resend_after,
               OnStored on_stored)
    : stream_(stream),
      timers_(timers),
      writer_(writer),
      resend_after_(resend_after),
      on_stored_(std::move(on_stored)) {}

std::optional<Trouble> Sender::trouble() const {
  return proposals_.proposed() == proposals_.settled() ? std::nullopt : trouble_;
}

void Sender::start_over() {
  stream_.forget_calls();
  stored_.clear();
  proposals_.go_back();
}

void Sender::send(const Ledger& ledger, Position furthest) {
  const Instant now = timers_.now();
  if (ledger.era() == 0) {
    if (now < origin_at_) return;
    origin_at_ = now + resend_after_;
    // Differs from any era that this writer has begun before.
    const Era era = (writer_ + static_cast<Era>(now.time_since_epoch().count())) | 1U;
    return stream_.append({era, writer_, Origin{furthest}}, [this](auto sequence) {
      if (!sequence) trouble_ = sequence.error();
      if (sequence) on_stored_(*sequence, 0);
    });
  }

  proposals_.settle(ledger.next_of(writer_));
  if (const std::uint64_t head = proposals_.head(); head != head_) {
    stored_.erase(stored_.begin(), head == 0 ? stored_.end() : stored_.lower_bound(head));
    resend_at_ = now + resend_after_ + allowance_;
    trouble_.reset();
  } else if (head != 0) {
    // One that is stored has only to be read, unless the ledger has passed it over.
    const auto stored = stored_.find(head);
    if (stored == stored_.end() ? now >= resend_at_ : stored->second <= ledger.sequence()) {
      stored_.clear();
      proposals_.recut_if_orphaned(ledger.next_of(writer_));
      proposals_.go_back();
    }
  }
  while (auto batch = proposals_.take(stream_.room())) {
    batch->position = furthest;
    append(ledger, std::move(*batch));
  }
  head_ = proposals_.head();
}

void Sender::append(const Ledger& ledger, Batch batch) {
  constexpr std::chrono::microseconds kTimePerByte{2};
  allowance_ = {};
  for (const std::string_view piece : batch.pieces) allowance_ += piece.size() * kTimePerByte;
  const std::uint64_t number = batch.number;
  if (number == batch.floor) resend_at_ = timers_.now() + resend_after_ + allowance_;
  batch.seen = ledger.sequence();
  stream_.append({ledger.era(), writer_, std::move(batch)},
                 [this, number, seen = ledger.sequence()](Expected<Sequence, Trouble> sequence) {
                   if (sequence) {
                     stored_[number] = *sequence;
                     on_stored_(*sequence, seen);
                   } else if (number == proposals_.head()) {
                     trouble_ = sequence.error();
                   }
                 });
}

}  // namespace spillway::cluster::replicated
