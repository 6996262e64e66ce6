#include "cluster/log/log_sequencer.hpp"

#include <algorithm>
#include <utility>

#include "cluster/packing.hpp"

namespace spillway::cluster::replicated {

std::uint64_t LogSequencer::next_batch_of(WriterId writer) const {
  const auto found = writers_.find(writer);
  return found == writers_.end() ? 0 : found->second.next;
}

void LogSequencer::accept(Generation generation, const GenerationHeader& header) {
  if (generation_ != 0) return;
  generation_ = generation;
  position_ = header.position;
}

bool LogSequencer::is_next(WriterId writer, const Batch& batch) const {
  const std::uint64_t next = next_batch_of(writer);
  // This could be a duplicate of a batch whose writer has been evicted.
  if (next == 0 && batch.seen < evicted_through_) return false;
  return batch.number == (batch.continues ? next : std::max(next, batch.floor));
}

void LogSequencer::evict_if_full() {
  if (writers_.size() < kMaxWriters) return;
  const auto oldest =
      std::ranges::min_element(writers_, {}, [](const auto& entry) { return entry.second.last; });
  evicted_through_ = oldest->second.last;
  writers_.erase(oldest);
}

bool LogSequencer::accept(Generation generation, WriterId writer, const Batch& batch,
                          const Apply& apply) {
  if (generation_ == 0 || generation != generation_ || !is_next(writer, batch)) return false;
  if (!writers_.contains(writer)) evict_if_full();
  Writer& record = writers_[writer];
  record.next = batch.number + 1;
  record.last = sequence_;
  if (!batch.continues) record.partial = std::string();
  position_ = std::max(position_, batch.position);
  for (std::size_t i = 0; i < batch.pieces.size(); ++i) {
    const std::string_view piece = batch.pieces[i];
    if (batch.unfinished && i + 1 == batch.pieces.size()) {
      record.partial += piece;
    } else if (record.partial.empty()) {
      apply(piece, ++position_, batch.first_proposal + i);
    } else {
      apply(std::exchange(record.partial, {}).append(piece), ++position_, batch.first_proposal + i);
    }
  }
  return true;
}

std::string LogSequencer::snapshot_head(std::uint64_t state_size) const {
  Packer out;
  out.put_all(kFormat, generation_, sequence_, position_, evicted_through_, writers_, state_size);
  return std::move(out.bytes);
}

std::optional<std::pair<LogSequencer, std::string_view>> LogSequencer::restore(
    std::string_view snapshot) {
  Unpacker in(snapshot);
  if (in.next<std::uint64_t>() != kFormat) return {};
  LogSequencer sequencer;
  std::string_view state;
  in.get_all(sequencer.generation_, sequencer.sequence_, sequencer.position_,
             sequencer.evicted_through_, sequencer.writers_, state);
  if (!in.is_intact()) return {};
  return std::pair{std::move(sequencer), state};
}

}  // namespace spillway::cluster::replicated
