#include "cluster/sessions/registration_arbiter.hpp"

namespace spillway::cluster {

RegistrationArbiter::RegistrationArbiter(const Environment& environment, Membership& membership)
    : environment_(environment),
      membership_(membership),
      deadline_(environment.timers(), [this] { expire(); }) {
  membership.add_observer(*this);
}

realm::Decision RegistrationArbiter::check_registration(realm::Session& session,
                                                        const realm::AccessRequest& attempt) {
  if (is_decided_for(session)) return realm::Allow{};
  if (pending_sessions_.contains(session.id)) return realm::Defer{};
  const auto terms = environment_.realm.dealer().registry().check(session, attempt.match,
                                                                  attempt.uri, attempt.options);
  if (!terms || !membership_.holds_lease()) return realm::Allow{};

  RegistrationRecord record{session.id, attempt.match, std::string(attempt.uri), *terms};
  const ProposalId proposal = membership_.add(record);
  pending_.push_back({std::move(record), proposal, environment_.timers().now() + kMaxHold});
  pending_sessions_.insert(session.id);
  if (!deadline_.running()) deadline_.start_at(pending_.front().deadline);
  return realm::Defer{};
}

// True only for the REGISTER that was proposed, and not for messages queued behind it.
bool RegistrationArbiter::is_decided_for(const realm::Session& session) const {
  return decided_ && decided_->session == session.id &&
         decided_->message == session.deferred_dispatched;
}

Duration RegistrationArbiter::hold_timeout_for(const realm::Session& session) const {
  return is_decided_for(session) ? decided_->deadline - environment_.timers().now() : kMaxHold;
}

void RegistrationArbiter::on_applied(ProposalId proposal_id, Position /*position*/) {
  while (!pending_.empty() && pending_.front().proposal_id <= proposal_id) decide_first();
}

void RegistrationArbiter::expire() {
  while (!pending_.empty() && pending_.front().deadline <= environment_.timers().now())
    decide_first();
  if (!pending_.empty()) deadline_.start_at(pending_.front().deadline);
}

// If another callee has won, it is in the registry by now, and the registry refuses this REGISTER.
void RegistrationArbiter::decide_first() {
  const PendingRegistration pending = std::move(pending_.front());
  pending_.pop_front();
  const SessionId id = pending.record.session;
  pending_sessions_.erase(id);
  realm::Realm& realm = environment_.realm;
  const realm::Session* session = realm.find(id);
  if (session == nullptr) return;

  decided_ = {id, session->deferred_dispatched, pending.deadline};
  realm.retry_deferred(id);
  decided_.reset();

  const realm::Registry& registry = realm.dealer().registry();
  const realm::Registration* made = registry.find(pending.record.match, pending.record.procedure);
  const bool is_proposed_again =
      !pending_.empty() && key_of(pending_.back().record) == key_of(pending.record);
  if ((made == nullptr || !registry.is_callee(*session, made->id)) && !is_proposed_again) {
    membership_.remove(pending.record);
  }
}

}  // namespace spillway::cluster
