#include "cluster/log/ledger.hpp"

#include <algorithm>
#include <utility>

#include "cluster/packing.hpp"

namespace spillway::cluster::replicated {

std::uint64_t Ledger::next_of(WriterId writer) const {
  const auto found = writers_.find(writer);
  return found == writers_.end() ? 0 : found->second.next;
}

void Ledger::offer(Era era, const Origin& origin) {
  if (era_ != 0) return;
  era_ = era;
  position_ = origin.position;
}

bool Ledger::is_due(WriterId writer, const Batch& batch) const {
  const std::uint64_t next = next_of(writer);
  // It could be the repeat of one whose writer has been forgotten.
  if (next == 0 && batch.seen < forgotten_) return false;
  return batch.number == (batch.continues ? next : std::max(next, batch.floor));
}

void Ledger::make_room() {
  if (writers_.size() < kMostWriters) return;
  const auto oldest =
      std::ranges::min_element(writers_, {}, [](const auto& entry) { return entry.second.last; });
  forgotten_ = oldest->second.last;
  writers_.erase(oldest);
}

bool Ledger::offer(Era era, WriterId writer, const Batch& batch, const Apply& apply) {
  if (era_ == 0 || era != era_ || !is_due(writer, batch)) return false;
  if (!writers_.contains(writer)) make_room();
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
      apply(piece, ++position_, batch.first_ticket + i);
    } else {
      apply(std::exchange(record.partial, {}).append(piece), ++position_, batch.first_ticket + i);
    }
  }
  return true;
}

std::string Ledger::snapshot(std::string_view state) const {
  Packer out;
  out.put_all(kFormat, era_, sequence_, position_, forgotten_, writers_, state);
  return std::move(out.bytes);
}

std::optional<std::pair<Ledger, std::string_view>> Ledger::restore(std::string_view snapshot) {
  Unpacker in(snapshot);
  if (in.next<std::uint64_t>() != kFormat) return {};
  Ledger ledger;
  std::string_view state;
  in.get_all(ledger.era_, ledger.sequence_, ledger.position_, ledger.forgotten_, ledger.writers_,
             state);
  if (!in.is_intact()) return {};
  return std::pair{std::move(ledger), state};
}

}  // namespace spillway::cluster::replicated
