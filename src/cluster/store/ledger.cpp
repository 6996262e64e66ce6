#include "cluster/store/ledger.hpp"

#include <utility>

namespace spillway::cluster::jetstore {

Ledger::Ledger(Bus& bus, Timers& timers, const OpenLog& open_log, std::function<void()> on_change)
    : bus_(bus),
      timers_(timers),
      on_change_(std::move(on_change)),
      next_check_(timers, [this] { check(); }),
      closing_(timers, [this] { log_.reset(); }),
      log_(open_log("store", *this)) {}

std::optional<Failure> Ledger::refusal() const {
  return unreadable_ || !is_settled(overdue_) ? std::optional(failure()) : std::nullopt;
}

void Ledger::when_open(Done done) {
  if (is_open() && at_the_door_.empty()) return admit(done);
  start_waiting();
  at_the_door_.push_back(std::move(done));
}

void Ledger::propose(const Entry& entry, Answer<Verdict> answer) {
  if (auto refused = refusal()) return answer(std::move(*refused));
  start_waiting();
  proposals_.emplace(insist(entry), std::move(answer));
}

void Ledger::apply(std::string_view bytes, Position /*position*/, Ticket own) {
  if (unreadable_) return;
  auto entry = unpack<Entry>(bytes);
  if (!entry) return give_up("an entry of the store's log " + entry.error().message);
  Verdict verdict = state_.apply(std::move(*entry));
  if (const auto proposal = proposals_.extract(own)) {
    last_success_ = timers_.now();
    proposal.mapped()(std::move(verdict));
  }
}

void Ledger::restore(std::string_view snapshot) {
  auto state = SharedState::from(snapshot);
  if (!state) return give_up("the store's snapshot " + state.error().message);
  state_ = std::move(*state);
}

void Ledger::on_progress() {
  if (!std::exchange(opened_, true)) last_success_ = timers_.now();
  while (!proposals_.empty() && is_settled(proposals_.begin()->first)) {
    proposals_.extract(proposals_.begin())
        .mapped()(Failure{"this node fell behind the cluster: the request may have taken effect"});
  }
  if (unreadable_) return;
  if (on_change_) on_change_();
  for (; !at_the_door_.empty(); at_the_door_.pop_front()) admit(at_the_door_.front());
}

// It leaves the log, so that it writes no snapshot of a state that lacks something.
void Ledger::give_up(std::string cause) {
  unreadable_ = {Trouble::Kind::refused, std::move(cause)};
  closing_.start({});
}

void Ledger::admit(const Done& done) const {
  if (state_.importing && !is_importer) return done(Failure{std::string(kImportUnfinished)});
  done(kDone);
}

void Ledger::start_waiting() {
  if (!proposals_.empty() || !at_the_door_.empty()) return;
  last_success_ = timers_.now();
  next_check_.start(kTryAgainAfter);
}

void Ledger::check() {
  if (proposals_.empty() && at_the_door_.empty()) return;
  const auto known = trouble();
  const bool hopeless = bus_.trouble() || (known && known->kind == Trouble::Kind::refused);
  if (timers_.now() - last_success_ < (hopeless ? kShortPatience : kPatience)) {
    return next_check_.start(kTryAgainAfter);
  }
  if (!proposals_.empty()) overdue_ = proposals_.rbegin()->first;
  for (const Done& done : std::exchange(at_the_door_, {})) done(failure());
  for (const auto& [ticket, answer] : std::exchange(proposals_, {})) answer(failure());
}

Failure Ledger::failure() const {
  const auto known = bus_.trouble() ? bus_.trouble() : trouble();
  return {"the cluster cannot store anything: " +
          (known ? known->message : "no quorum of NATS servers has answered")};
}

}  // namespace spillway::cluster::jetstore
