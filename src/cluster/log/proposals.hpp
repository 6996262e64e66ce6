// One writer's entries, until the ledger has them: cuts them into batches, and says which to send.
// A batch holds the same bytes whenever it is sent. No I/O, and one thread.
#pragma once

#include <deque>

#include "cluster/log/format.hpp"

namespace spillway::cluster::replicated {

class Proposals {
 public:
  Ticket add(std::string entry);
  void abandon();

  Ticket proposed() const { return settled_ + entries_.size(); }
  Ticket settled() const { return settled_; }
  std::size_t bytes() const { return bytes_; }
  // The number of the oldest batch that is not settled. Zero if there is none.
  std::uint64_t head() const { return cuts_.empty() ? 0 : cuts_.front().number; }

  // The next to send, of at most `room` bytes, if the window allows one. Its views last until the
  // next change. `seen` and `position` are left to the caller.
  std::optional<Batch> take(std::size_t room);
  // Starts again from the head, and sends nothing else until that is settled.
  void go_back();
  // Drops the batches before `next`, which is the writer's Ledger::next_of().
  void settle(std::uint64_t next);
  // Cuts an entry afresh if the ledger, which must be up to date, has lost its start.
  void recut_if_orphaned(std::uint64_t next);

 private:
  // A byte of an entry.
  struct Place {
    Ticket ticket = 1;
    std::size_t offset = 0;
  };
  struct Cut {
    std::uint64_t number;
    Place begin, end;
  };

  const std::string& entry(Ticket ticket) const { return entries_[ticket - settled_ - 1]; }
  bool cut(std::size_t room);
  void drop_cuts();

  std::deque<std::string> entries_;
  Ticket settled_ = 0;
  std::size_t bytes_ = 0;
  std::deque<Cut> cuts_;
  Place uncut_;
  std::uint64_t last_number_ = 0;
  std::size_t sent_ = 0;   // of the cuts
  bool cautious_ = false;  // after go_back(), until the head is settled
};

}  // namespace spillway::cluster::replicated
