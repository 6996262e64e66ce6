// The store's log, and the state that it builds. A proposal is answered when it is applied, or
// fails when that takes too long. It belongs to the realm's thread.
#pragma once

#include <deque>

#include "cluster/log.hpp"
#include "cluster/store/shared_state.hpp"

namespace spillway::cluster::jetstore {

inline constexpr std::string_view kImportUnfinished =
    "an import into this realm is unfinished: let it end, or run it again";

class Ledger final : private Machine {
 public:
  // `on_change` hears that the state may have changed.
  Ledger(Bus& bus, Timers& timers, const OpenLog& open_log, std::function<void()> on_change = {});

  const SharedState& state() const { return state_; }
  // Whether it has ever caught up with the log.
  bool is_open() const { return opened_ && !unreadable_; }
  // False also while the state is being rebuilt, when it may be older than it has been.
  bool is_current() const { return is_open() && log_->caught_up(); }
  std::optional<Trouble> trouble() const { return unreadable_ ? unreadable_ : log_->trouble(); }
  bool is_settled() const { return !log_ || is_settled(log_->proposed()); }

  // While proposals are overdue, no more are taken, so that they do not pile up.
  std::optional<Failure> refusal() const;
  // In order, and at once if it is open. It fails during an import.
  void when_open(Done done);
  // With a verdict, state() is that just after the entry. After a failure it may yet be applied.
  // With a refusal() it fails at once.
  void propose(const Entry& entry, Answer<Verdict> answer);
  // However long it takes.
  Ticket insist(const Entry& entry) { return log_ ? log_->propose(pack(entry)) : 0; }
  bool is_settled(Ticket ticket) const { return !log_ || log_->settled() >= ticket; }

  bool is_importer = false;

 private:
  void apply(std::string_view bytes, Position position, Ticket own) override;
  std::string snapshot() const override { return pack(state_); }
  void restore(std::string_view snapshot) override;
  std::uint64_t checksum() const override { return state_.checksum(); }
  void on_progress() override;

  void give_up(std::string cause);
  void admit(const Done& done) const;
  void start_waiting();
  void check();
  Failure failure() const;

  Bus& bus_;
  Timers& timers_;
  std::function<void()> on_change_;
  SharedState state_;
  std::optional<Trouble> unreadable_;
  bool opened_ = false;
  std::deque<Done> at_the_door_;
  std::map<Ticket, Answer<Verdict>> proposals_;
  Instant last_success_;
  Ticket overdue_ = 0;
  Timer next_check_;
  Timer closing_;
  std::unique_ptr<Log> log_;  // null once the state cannot follow it
};

}  // namespace spillway::cluster::jetstore
