// Holds this node's proposed entries until the sequencer has accepted them, splits them into
// batches, and chooses the next batch to send. A resent batch holds the same entry bytes. It does
// no I/O, and belongs to one thread.
#pragma once

#include <deque>

#include "cluster/log/format.hpp"

namespace spillway::cluster::replicated {

class ProposalQueue {
 public:
  ProposalId add(std::string entry);
  void abandon();

  ProposalId proposed() const { return settled_ + entries_.size(); }
  ProposalId settled() const { return settled_; }
  std::size_t bytes() const { return bytes_; }
  // The number of the oldest unsettled batch, or zero if there is none.
  std::uint64_t head() const { return batches_.empty() ? 0 : batches_.front().number; }

  // The next batch to send, of at most `max_bytes`, if the window allows. Its views are valid until
  // the queue next changes. The caller fills in `seen` and `position`.
  std::optional<Batch> take(std::size_t max_bytes);
  // Resends from the head, and sends no other batch until the head is settled.
  void rewind();
  // Drops the batches before `next`, which is LogSequencer::next_batch_of() for this writer.
  void settle(std::uint64_t next);
  // Batches an entry again from its start if the sequencer, which must be up to date, has lost that
  // start.
  void rebatch_if_orphaned(std::uint64_t next);

 private:
  struct EntryOffset {
    ProposalId proposal_id = 1;
    std::size_t offset = 0;
  };
  struct BatchRange {
    std::uint64_t number;
    EntryOffset begin, end;
  };

  const std::string& entry(ProposalId proposal_id) const {
    return entries_[proposal_id - settled_ - 1];
  }
  bool add_batch(std::size_t max_bytes);
  void drop_batches();

  std::deque<std::string> entries_;
  ProposalId settled_ = 0;
  std::size_t bytes_ = 0;
  std::deque<BatchRange> batches_;
  EntryOffset unbatched_;
  std::uint64_t last_number_ = 0;
  std::size_t sent_ = 0;    // how many of batches_ have been sent
  bool head_only_ = false;  // after rewind(), until the head is settled
};

}  // namespace spillway::cluster::replicated
