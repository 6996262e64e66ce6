// Turns the stream's batches, which may be duplicated or out of order, into entries that are each
// applied once and in their writer's order. It depends only on the stream, so it is identical on
// every node. Owned by one thread.
#pragma once

#include "cluster/log/format.hpp"

namespace spillway::cluster::replicated {

class LogSequencer {
 public:
  // Past this limit, the writer that has been silent for longest is evicted.
  static constexpr std::size_t kMaxWriters = 1024;

  using Apply =
      std::function<void(std::string_view entry, Position position, ProposalId proposal_id)>;

  Generation generation() const { return generation_; }
  Sequence sequence() const { return sequence_; }
  Position position() const { return position_; }
  // The number after the writer's last accepted batch, or zero for an unknown writer.
  std::uint64_t next_batch_of(WriterId writer) const;

  // Call advance_to() for every message, and then accept() if it is a header or a batch.
  void advance_to(Sequence sequence) { sequence_ = sequence; }
  void accept(Generation generation, const GenerationHeader& header);
  // Returns false, and applies nothing, unless the batch is its writer's next.
  bool accept(Generation generation, WriterId writer, const Batch& batch, const Apply& apply);

  // A snapshot is the sequencer's own state, followed by the state machine's. This returns all
  // that precedes the latter.
  std::string snapshot_head(std::uint64_t state_size) const;
  static std::optional<std::pair<LogSequencer, std::string_view>> restore(
      std::string_view snapshot);

 private:
  struct Writer {
    std::uint64_t next = 0;
    Sequence last = 0;
    std::string partial;  // of an entry that spans batches

    auto fields() { return std::tie(next, last, partial); }
  };

  bool is_next(WriterId writer, const Batch& batch) const;
  void evict_if_full();

  Generation generation_ = 0;
  Sequence sequence_ = 0;
  Position position_ = 0;
  Sequence evicted_through_ =
      0;  // the writer of every batch accepted after this sequence is still known
  std::map<WriterId, Writer> writers_;
};

}  // namespace spillway::cluster::replicated
