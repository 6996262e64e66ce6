// Applies the store log to the StoreState. A proposal calls back when it is applied, or fails after
// a timeout. Owned by the realm's thread.
#pragma once

#include <deque>

#include "cluster/log.hpp"
#include "cluster/store/state/store_state.hpp"

namespace spillway::cluster::jetstore {

inline constexpr std::string_view kImportUnfinished =
    "an import into this realm is unfinished: let it end, or run it again";

class StoreStateMachine final : private StateMachine {
 public:
  // `on_change` is called when the state may have changed.
  StoreStateMachine(Bus& bus, Timers& timers, const OpenLog& open_log,
                    std::function<void()> on_change = {});

  const StoreState& state() const { return state_; }
  // Whether it has ever caught up with the log.
  bool is_open() const { return opened_ && !unreadable_; }
  // Also false during a rebuild, when the state may be older than it has been.
  bool is_current() const { return is_open() && log_->caught_up(); }
  std::optional<ClusterError> error() const { return unreadable_ ? unreadable_ : log_->error(); }
  bool is_settled() const { return !log_ || is_settled(log_->proposed()); }

  // New proposals are refused while earlier ones are overdue, so that they do not pile up, and once
  // the log is unreadable.
  std::optional<Failure> admission_error() const;
  // Calls back in order, and at once if is_open(). Fails during an import.
  void when_open(Done done);
  // On success, state() in the callback is the state just after the entry. After a failure the
  // entry may still be applied. With an admission_error() it fails at once.
  void propose(const StoreEntry& entry, Callback<ApplyResult> callback);
  // Proposes with no timeout and no callback.
  ProposalId propose_without_timeout(const StoreEntry& entry) {
    return log_ ? log_->propose(pack(entry, format_needed_for(entry))) : 0;
  }
  bool is_settled(ProposalId proposal_id) const { return !log_ || log_->settled() >= proposal_id; }

  // How often NATS has lost the end of the log. Each loss rolls the state back.
  std::uint64_t losses() const { return losses_; }
  // How many Rewind entries for that stream this node has applied.
  std::uint64_t rewinds_of(const std::string& stream) const;

  bool is_importer = false;

 private:
  void apply(std::string_view bytes, Position position, ProposalId own) override;
  SnapshotParts snapshot() const override { return SnapshotParts::of(state_.snapshot()); }
  void restore(std::string_view snapshot) override;
  std::uint64_t checksum() const override { return state_.checksum(); }
  void on_progress() override;
  void on_rewound() override { ++losses_; }

  void give_up(std::string cause);
  void admit(const Done& done) const;
  void start_waiting();
  void check();
  Failure failure() const;

  Bus& bus_;
  Timers& timers_;
  std::function<void()> on_change_;
  StoreState state_;
  std::optional<ClusterError> unreadable_;
  bool opened_ = false;
  std::uint64_t losses_ = 0;
  std::map<std::string, std::uint64_t> rewinds_;
  std::deque<Done> waiting_for_open_;
  std::map<ProposalId, Callback<ApplyResult>> proposals_;
  Instant last_success_;
  ProposalId overdue_ = 0;
  Timer next_check_;
  Timer closing_;
  std::unique_ptr<Log> log_;  // null once the log is unreadable
};

}  // namespace spillway::cluster::jetstore
