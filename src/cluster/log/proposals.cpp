#include "cluster/log/proposals.hpp"

namespace spillway::cluster::replicated {
namespace {

constexpr std::size_t kWindow = 8;
// With this many under way, entries gather until they fill a batch.
constexpr std::size_t kSmallWindow = 2;
constexpr std::size_t kBytesPerPiece = 4;

}  // namespace

Ticket Proposals::add(std::string entry) {
  bytes_ += entry.size();
  entries_.push_back(std::move(entry));
  return proposed();
}

void Proposals::abandon() {
  settled_ = proposed();
  entries_.clear();
  bytes_ = 0;
  drop_cuts();
}

void Proposals::drop_cuts() {
  cuts_.clear();
  uncut_ = {settled_ + 1, 0};
  sent_ = 0;
  cautious_ = false;
}

bool Proposals::cut(std::size_t room) {
  if (uncut_.ticket > proposed() || cuts_.size() >= kWindow) return false;
  Place end = uncut_;
  while (end.ticket <= proposed() && room > kBytesPerPiece) {
    room -= kBytesPerPiece;
    const std::size_t left = entry(end.ticket).size() - end.offset;
    end = left <= room ? Place{end.ticket + 1, 0} : Place{end.ticket, end.offset + room};
    room -= std::min(left, room);
  }
  if (end.ticket > proposed() && cuts_.size() >= kSmallWindow) return false;
  cuts_.push_back({++last_number_, uncut_, end});
  uncut_ = end;
  return true;
}

std::optional<Batch> Proposals::take(std::size_t room) {
  if (cautious_ && sent_ > 0) return {};
  if (sent_ == cuts_.size() && !cut(room)) return {};
  const auto [number, begin, end] = cuts_[sent_++];
  Batch batch{.number = number,
              .floor = head(),
              .first_ticket = begin.ticket,
              .continues = begin.offset > 0,
              .unfinished = end.offset > 0};
  for (Ticket ticket = begin.ticket; ticket < end.ticket; ++ticket) {
    batch.pieces.emplace_back(entry(ticket));
  }
  if (batch.unfinished) batch.pieces.emplace_back(entry(end.ticket).data(), end.offset);
  batch.pieces.front().remove_prefix(begin.offset);
  return batch;
}

void Proposals::go_back() {
  sent_ = 0;
  cautious_ = !cuts_.empty();
}

void Proposals::settle(std::uint64_t next) {
  for (; !cuts_.empty() && cuts_.front().number < next; cuts_.pop_front()) {
    for (; settled_ + 1 < cuts_.front().end.ticket; ++settled_) {
      bytes_ -= entries_.front().size();
      entries_.pop_front();
    }
    if (sent_ > 0) --sent_;
    cautious_ = false;
  }
}

// The ledger has lost the start of an entry, so it will accept none of the batches that follow.
void Proposals::recut_if_orphaned(std::uint64_t next) {
  if (!cuts_.empty() && cuts_.front().begin.offset > 0 && next < head()) drop_cuts();
}

}  // namespace spillway::cluster::replicated
