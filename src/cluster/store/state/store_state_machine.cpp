#include "cluster/store/state/store_state_machine.hpp"

#include <utility>

namespace spillway::cluster::jetstore {

StoreStateMachine::StoreStateMachine(Bus& bus, Timers& timers, const OpenLog& open_log,
                                     std::function<void()> on_change)
    : bus_(bus),
      timers_(timers),
      on_change_(std::move(on_change)),
      next_check_(timers, [this] { check(); }),
      closing_(timers, [this] { log_.reset(); }),
      log_(open_log("store", *this)) {}

std::optional<Failure> StoreStateMachine::admission_error() const {
  return unreadable_ || !is_settled(overdue_) ? std::optional(failure()) : std::nullopt;
}

void StoreStateMachine::when_open(Done done) {
  if (is_open() && waiting_for_open_.empty()) return admit(done);
  start_waiting();
  waiting_for_open_.push_back(std::move(done));
}

void StoreStateMachine::propose(const StoreEntry& entry, Callback<ApplyResult> callback) {
  if (auto refused = admission_error()) return callback(std::move(*refused));
  start_waiting();
  proposals_.emplace(propose_without_timeout(entry), std::move(callback));
}

std::uint64_t StoreStateMachine::rewinds_of(const std::string& stream) const {
  const auto found = rewinds_.find(stream);
  return found != rewinds_.end() ? found->second : 0;
}

void StoreStateMachine::apply(std::string_view bytes, Position /*position*/, ProposalId own) {
  if (unreadable_) return;
  auto entry = unpack<StoreEntry>(bytes);
  if (!entry) return give_up("an entry of the store's log " + entry.error().message);
  if (const auto* rewind = std::get_if<entry::Rewind>(&*entry)) ++rewinds_[rewind->stream];
  ApplyResult result = state_.apply(std::move(*entry));
  if (const auto proposal = proposals_.extract(own)) {
    last_success_ = timers_.now();
    proposal.mapped()(std::move(result));
  }
}

void StoreStateMachine::restore(std::string_view snapshot) {
  auto state = StoreState::from(snapshot);
  if (!state) return give_up("the store's snapshot " + state.error().message);
  state_ = std::move(*state);
}

void StoreStateMachine::on_progress() {
  if (!std::exchange(opened_, true)) last_success_ = timers_.now();
  while (!proposals_.empty() && is_settled(proposals_.begin()->first)) {
    proposals_.extract(proposals_.begin())
        .mapped()(Failure{"this node fell behind the cluster: the request may have taken effect"});
  }
  if (unreadable_) return;
  if (on_change_) on_change_();
  for (; !waiting_for_open_.empty(); waiting_for_open_.pop_front())
    admit(waiting_for_open_.front());
}

// Closes the log, so that this node never writes a snapshot of an incomplete state.
void StoreStateMachine::give_up(std::string cause) {
  unreadable_ = {ClusterError::Kind::refused, std::move(cause)};
  closing_.start({});
}

void StoreStateMachine::admit(const Done& done) const {
  if (state_.importing && !is_importer) return done(Failure{std::string(kImportUnfinished)});
  done(kDone);
}

void StoreStateMachine::start_waiting() {
  if (!proposals_.empty() || !waiting_for_open_.empty()) return;
  last_success_ = timers_.now();
  next_check_.start(kTryAgainAfter);
}

void StoreStateMachine::check() {
  if (proposals_.empty() && waiting_for_open_.empty()) return;
  const auto known = error();
  const bool is_unrecoverable =
      bus_.error() || (known && known->kind == ClusterError::Kind::refused);
  if (timers_.now() - last_success_ < (is_unrecoverable ? kShortTimeout : kQuorumTimeout)) {
    return next_check_.start(kTryAgainAfter);
  }
  if (!proposals_.empty()) overdue_ = proposals_.rbegin()->first;
  for (const Done& done : std::exchange(waiting_for_open_, {})) done(failure());
  for (const auto& [proposal, callback] : std::exchange(proposals_, {})) callback(failure());
}

Failure StoreStateMachine::failure() const {
  const auto known = bus_.error() ? bus_.error() : error();
  return {"the cluster cannot store anything: " +
          (known ? known->message : "no quorum of NATS servers has answered")};
}

}  // namespace spillway::cluster::jetstore
