#include "cluster/sessions/session_publisher.hpp"

#include <algorithm>

#include "cluster/wire.hpp"
#include "realm/login_extra.hpp"

namespace spillway::cluster {
namespace {

using realm::Registration;
using realm::Session;
using realm::Subscription;

std::string packed_extra_of(const Session& session) {
  return wire::pack(realm::shared_extra(session));
}

SessionRecord record_of(const Session& session) {
  const policy::PeerInfo& peer = session.peer.info();
  return {session.id,
          {},
          session.identity,
          session.features,
          std::string(peer.transport),
          peer.address,
          peer.serializer,
          peer.max_message,
          std::nullopt,
          packed_extra_of(session),
          session.resumable == nullptr ? "" : std::string(session.resumable->key()),
          wire::pack(session.used_claims)};
}

SubscriptionRecord record_of(const Session& session, const Subscription& subscription) {
  return {session.id, subscription.match, subscription.pattern};
}

RegistrationRecord record_of(const Session& session, const Registration& registration) {
  RegistrationRecord record{session.id, registration.match, registration.procedure};
  const auto callee = std::ranges::find(registration.callees, &session, &realm::Callee::session);
  if (callee != registration.callees.end())
    record.terms = static_cast<const realm::RegisterOptions&>(*callee);
  return record;
}

bool is_up_to_date(const SessionRecord& record, const Session& session) {
  return record.present_identity() == session.identity &&
         record.authextra == packed_extra_of(session) &&
         record.claims == wire::pack(session.used_claims);
}

// False for a session that is leaving: one entry removes it with all of its records.
bool is_own_and_present(const Session& session) {
  return !session.remote && session.state == Session::State::joined;
}

}  // namespace

SessionPublisher::SessionPublisher(const Environment& environment, Membership& membership,
                                   ReplicationBarrier& barrier)
    : realm_(environment.realm), membership_(membership), barrier_(barrier) {
  realm_.add_observer(*this);
  membership.add_observer(*this);
}

void SessionPublisher::on_join(Session& session) {
  if (!session.remote) barrier_.propose(session, {StateEntry::Verb::add, record_of(session)});
}

void SessionPublisher::on_leave(Session& session) {
  if (!session.remote) membership_.remove(SessionRecord{session.id});
}

void SessionPublisher::on_park(Session& parked) {
  if (!parked.remote) membership_.add(record_of(parked));
}

void SessionPublisher::on_subscribe(Session& session, const Subscription& subscription) {
  if (session.remote) return;
  barrier_.propose(session, {StateEntry::Verb::add, record_of(session, subscription)},
                   subscription.id);
}

// A repeated SUBSCRIBE must be replicated too: it clears the topic's DeletedTopic record.
void SessionPublisher::on_subscribe_again(Session& session, const Subscription& subscription) {
  barrier_.propose(session, {StateEntry::Verb::add, record_of(session, subscription)});
}

void SessionPublisher::on_unsubscribe(Session& session, const Subscription& subscription) {
  if (!is_own_and_present(session)) return;
  barrier_.propose(session, {StateEntry::Verb::remove, record_of(session, subscription)});
}

void SessionPublisher::on_register(Session& session, const Registration& registration) {
  if (!session.remote)
    barrier_.propose(session, {StateEntry::Verb::add, record_of(session, registration)});
}

void SessionPublisher::on_unregister(Session& session, const Registration& registration) {
  if (!is_own_and_present(session)) return;
  barrier_.propose(session, {StateEntry::Verb::remove, record_of(session, registration)});
}

// A local callee has displaced a remote one. This node removes the record, since the remote
// callee's node may be dead.
void SessionPublisher::on_revoke(Session& session, const Registration& registration,
                                 std::string_view reason) {
  if (!session.remote || reason != realm::kUnregistered) return;
  membership_.remove(record_of(session, registration), kReregistered);
}

void SessionPublisher::on_slow(Session& session, policy::LimitKind /*limit*/,
                               const policy::BacklogReport& /*report*/) {
  membership_.add(SlowSession{session.id});
}

void SessionPublisher::on_recovered(Session& session, std::uint64_t /*dropped*/) {
  membership_.remove(SlowSession{session.id});
}

void SessionPublisher::sync_identities() {
  for (const SessionRecord* record : membership_.state().all<SessionRecord>())
    sync_identity(*record);
}

void SessionPublisher::on_login_changed(Session& session) {
  if (const SessionRecord* record = membership_.state().find(SessionRecord{session.id}))
    sync_identity(*record);
}

void SessionPublisher::on_added(const Record& record) {
  // A reload may have changed the identity while the record was being replicated.
  if (const auto* stored = std::get_if<SessionRecord>(&record)) return sync_identity(*stored);
  const auto* member = std::get_if<Member>(&record);
  if (member == nullptr || member->id <= membership_.self()) return;
  // The new member may have restored a snapshot that a node of the first release wrote, which lacks
  // the updated identities.
  for (const Session* session : realm_.sessions()) {
    const SessionRecord* stored =
        session->remote ? nullptr : membership_.state().find(SessionRecord{session->id});
    if (stored != nullptr && stored->updated_identity) propose_identity(*session);
  }
}

void SessionPublisher::sync_identity(const SessionRecord& session_record) {
  if (session_record.member != membership_.self()) return;
  const Session* session = realm_.find(session_record.session);
  if (session == nullptr || session->parked) return;
  if (!is_up_to_date(session_record, *session)) propose_identity(*session);
}

void SessionPublisher::propose_identity(const Session& session) {
  membership_.propose(
      {StateEntry::Verb::update, SessionRecord{.session = session.id,
                                               .updated_identity = session.identity,
                                               .authextra = packed_extra_of(session),
                                               .claims = wire::pack(session.used_claims)}});
}

void SessionPublisher::on_node_joined() {
  std::vector<Session*> sessions = realm_.sessions();
  std::ranges::copy(realm_.parked_sessions(), std::back_inserter(sessions));
  for (const Session* session : sessions) {
    if (session->remote) continue;
    membership_.add(record_of(*session));
    if (session->is_slow()) membership_.add(SlowSession{session->id});
    for (const Subscription* subscription : realm_.broker().subscriptions_of(*session)) {
      membership_.add(record_of(*session, *subscription));
    }
  }
  // Iterates by registration, so that each registration's callees keep their order.
  for (const auto& [id, registration] : realm_.dealer().registry().registrations()) {
    for (const realm::Callee& callee : registration->callees) {
      if (!callee.session->remote) membership_.add(record_of(*callee.session, *registration));
    }
  }
}

}  // namespace spillway::cluster
