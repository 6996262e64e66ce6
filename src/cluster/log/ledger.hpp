// Turns a stream's batches, with their repeats and strays, into entries that each come once and in
// their writer's order. It depends on the stream alone, so every node's is the same. One thread.
#pragma once

#include "cluster/log/format.hpp"

namespace spillway::cluster::replicated {

class Ledger {
 public:
  // Beyond these, the one that has been silent for longest is forgotten.
  static constexpr std::size_t kMostWriters = 1024;

  using Apply = std::function<void(std::string_view entry, Position position, Ticket ticket)>;

  Era era() const { return era_; }
  Sequence sequence() const { return sequence_; }
  Position position() const { return position_; }
  // The number after the writer's last accepted batch. Zero for one that is unknown.
  std::uint64_t next_of(WriterId writer) const;

  // Each message is reached, and then offered if it is an origin or a batch.
  void reach(Sequence sequence) { sequence_ = sequence; }
  void offer(Era era, const Origin& origin);
  // Whether it is accepted.
  bool offer(Era era, WriterId writer, const Batch& batch, const Apply& apply);

  // A snapshot is a ledger and then the machine's state.
  std::string snapshot(std::string_view state) const;
  static std::optional<std::pair<Ledger, std::string_view>> restore(std::string_view snapshot);

 private:
  struct Writer {
    std::uint64_t next = 0;
    Sequence last = 0;
    std::string partial;  // of an entry that spans batches

    auto fields() { return std::tie(next, last, partial); }
  };

  bool is_due(WriterId writer, const Batch& batch) const;
  void make_room();

  Era era_ = 0;
  Sequence sequence_ = 0;
  Position position_ = 0;
  Sequence forgotten_ = 0;  // every batch accepted after this has its writer on record
  std::map<WriterId, Writer> writers_;
};

}  // namespace spillway::cluster::replicated
