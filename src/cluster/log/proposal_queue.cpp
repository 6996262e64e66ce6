#include "cluster/log/proposal_queue.hpp"

namespace spillway::cluster::replicated {
namespace {

constexpr std::size_t kWindow = 8;
// With this many batches in flight, entries accumulate until they fill a batch.
constexpr std::size_t kSmallWindow = 2;
constexpr std::size_t kBytesPerPiece = 4;
// Every node applies a batch in one go, and an urgent entry waits for the batches in flight.
constexpr ProposalId kMaxPieces = 256;

}  // namespace

ProposalId ProposalQueue::add(std::string entry) {
  bytes_ += entry.size();
  entries_.push_back(std::move(entry));
  return proposed();
}

void ProposalQueue::abandon() {
  settled_ = proposed();
  entries_.clear();
  bytes_ = 0;
  drop_batches();
}

void ProposalQueue::drop_batches() {
  batches_.clear();
  unbatched_ = {settled_ + 1, 0};
  sent_ = 0;
  head_only_ = false;
}

bool ProposalQueue::add_batch(std::size_t max_bytes) {
  if (unbatched_.proposal_id > proposed() || batches_.size() >= kWindow) return false;
  EntryOffset end = unbatched_;
  const ProposalId last = std::min(proposed(), end.proposal_id + kMaxPieces - 1);
  while (end.proposal_id <= last && max_bytes > kBytesPerPiece) {
    max_bytes -= kBytesPerPiece;
    const std::size_t left = entry(end.proposal_id).size() - end.offset;
    end = left <= max_bytes ? EntryOffset{end.proposal_id + 1, 0}
                            : EntryOffset{end.proposal_id, end.offset + max_bytes};
    max_bytes -= std::min(left, max_bytes);
  }
  if (end.proposal_id > proposed() && batches_.size() >= kSmallWindow) return false;
  batches_.push_back({++last_number_, unbatched_, end});
  unbatched_ = end;
  return true;
}

std::optional<Batch> ProposalQueue::take(std::size_t max_bytes) {
  if (head_only_ && sent_ > 0) return {};
  if (sent_ == batches_.size() && !add_batch(max_bytes)) return {};
  const auto [number, begin, end] = batches_[sent_++];
  Batch batch{.number = number,
              .floor = head(),
              .first_proposal = begin.proposal_id,
              .continues = begin.offset > 0,
              .unfinished = end.offset > 0};
  for (ProposalId proposal = begin.proposal_id; proposal < end.proposal_id; ++proposal) {
    batch.pieces.emplace_back(entry(proposal));
  }
  if (batch.unfinished) batch.pieces.emplace_back(entry(end.proposal_id).data(), end.offset);
  batch.pieces.front().remove_prefix(begin.offset);
  return batch;
}

void ProposalQueue::rewind() {
  sent_ = 0;
  head_only_ = !batches_.empty();
}

void ProposalQueue::settle(std::uint64_t next) {
  for (; !batches_.empty() && batches_.front().number < next; batches_.pop_front()) {
    for (; settled_ + 1 < batches_.front().end.proposal_id; ++settled_) {
      bytes_ -= entries_.front().size();
      entries_.pop_front();
    }
    if (sent_ > 0) --sent_;
    head_only_ = false;
  }
}

// Without the start of an entry, the sequencer would accept none of the batches that follow.
void ProposalQueue::rebatch_if_orphaned(std::uint64_t next) {
  if (!batches_.empty() && batches_.front().begin.offset > 0 && next < head()) drop_batches();
}

}  // namespace spillway::cluster::replicated
