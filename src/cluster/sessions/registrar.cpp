#include "cluster/sessions/registrar.hpp"

namespace spillway::cluster {

Registrar::Registrar(const Environment& environment, Membership& membership)
    : environment_(environment),
      membership_(membership),
      deadline_(environment.timers(), [this] { expire(); }) {
  membership.add_part(*this);
}

realm::Decision Registrar::check_registration(realm::Session& session,
                                              const realm::Attempt& attempt) {
  if (is_decided_for(session)) return realm::Allow{};
  if (bidders_.contains(session.id)) return realm::Later{};
  const auto terms = environment_.realm.dealer().registry().check(session, attempt.match,
                                                                  attempt.uri, attempt.options);
  if (!terms || !membership_.holds_lease()) return realm::Allow{};

  Registered fact{session.id, attempt.match, std::string(attempt.uri), *terms};
  const Ticket ticket = membership_.add(fact);
  bids_.push_back({std::move(fact), ticket, environment_.timers().now() + kLongestHold});
  bidders_.insert(session.id);
  if (!deadline_.running()) deadline_.start_at(bids_.front().deadline);
  return realm::Later{};
}

// Only for the message that made the bid, and not for those that waited behind it.
bool Registrar::is_decided_for(const realm::Session& session) const {
  return decided_ && decided_->session == session.id && decided_->message == session.released;
}

Duration Registrar::patience_for(const realm::Session& session) const {
  return is_decided_for(session) ? decided_->deadline - environment_.timers().now() : kLongestHold;
}

void Registrar::on_applied(Ticket ticket, Position /*position*/) {
  while (!bids_.empty() && bids_.front().ticket <= ticket) decide_first();
}

void Registrar::expire() {
  while (!bids_.empty() && bids_.front().deadline <= environment_.timers().now()) decide_first();
  if (!bids_.empty()) deadline_.start_at(bids_.front().deadline);
}

// A rival that has won is in the registry by now, which then refuses.
void Registrar::decide_first() {
  const Bid bid = std::move(bids_.front());
  bids_.pop_front();
  const SessionId id = bid.fact.session;
  bidders_.erase(id);
  realm::Realm& realm = environment_.realm;
  const realm::Session* session = realm.find(id);
  if (session == nullptr) return;

  decided_ = {id, session->released, bid.deadline};
  realm.retry_held(id);
  decided_.reset();

  const realm::Registry& registry = realm.dealer().registry();
  const realm::Registration* made = registry.find(bid.fact.match, bid.fact.procedure);
  const bool is_bidding_again = !bids_.empty() && key_of(bids_.back().fact) == key_of(bid.fact);
  if ((made == nullptr || !registry.is_callee(*session, made->id)) && !is_bidding_again) {
    membership_.remove(bid.fact);
  }
}

}  // namespace spillway::cluster
