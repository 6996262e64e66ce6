#include "cluster/sessions/announcer.hpp"

#include <algorithm>

namespace spillway::cluster {
namespace {

using realm::Registration;
using realm::Session;
using realm::Subscription;

Profile profile_of(const Session& session) {
  const policy::PeerInfo& peer = session.peer.info();
  return {session.id,
          {},
          session.identity,
          session.features,
          std::string(peer.transport),
          peer.address,
          peer.serializer,
          peer.max_message};
}

Subscribed fact_of(const Session& session, const Subscription& subscription) {
  return {session.id, subscription.match, subscription.pattern};
}

Registered fact_of(const Session& session, const Registration& registration) {
  Registered fact{session.id, registration.match, registration.procedure};
  const auto callee = std::ranges::find(registration.callees, &session, &realm::Callee::session);
  if (callee != registration.callees.end())
    fact.terms = static_cast<const realm::CalleeTerms&>(*callee);
  return fact;
}

// A session that ends takes all that it had along, in one entry.
bool is_own_and_present(const Session& session) {
  return !session.remote && session.state == Session::State::joined;
}

}  // namespace

Announcer::Announcer(const Environment& environment, Membership& membership, Holdback& holdback)
    : realm_(environment.realm), membership_(membership), holdback_(holdback) {
  realm_.add_observer(*this);
  membership.add_part(*this);
}

void Announcer::on_join(Session& session) {
  if (!session.remote) holdback_.propose(session, {Entry::Verb::add, profile_of(session)});
}

void Announcer::on_leave(Session& session) {
  if (!session.remote) membership_.remove(Profile{session.id});
}

void Announcer::on_subscribe(Session& session, const Subscription& subscription) {
  if (session.remote) return;
  holdback_.propose(session, {Entry::Verb::add, fact_of(session, subscription)}, subscription.id);
}

// It makes a deleted topic wanted again.
void Announcer::on_subscribe_again(Session& session, const Subscription& subscription) {
  holdback_.propose(session, {Entry::Verb::add, fact_of(session, subscription)});
}

void Announcer::on_unsubscribe(Session& session, const Subscription& subscription) {
  if (!is_own_and_present(session)) return;
  holdback_.propose(session, {Entry::Verb::remove, fact_of(session, subscription)});
}

void Announcer::on_register(Session& session, const Registration& registration) {
  if (!session.remote)
    holdback_.propose(session, {Entry::Verb::add, fact_of(session, registration)});
}

void Announcer::on_unregister(Session& session, const Registration& registration) {
  if (!is_own_and_present(session)) return;
  holdback_.propose(session, {Entry::Verb::remove, fact_of(session, registration)});
}

void Announcer::on_slow(Session& session, policy::Bound /*limit*/,
                        const policy::BacklogReport& /*report*/) {
  membership_.add(Slow{session.id});
}

void Announcer::on_recovered(Session& session, std::uint64_t /*dropped*/) {
  membership_.remove(Slow{session.id});
}

void Announcer::on_entered() {
  for (const Session* session : realm_.sessions()) {
    if (session->remote) continue;
    membership_.add(profile_of(*session));
    if (session->slow) membership_.add(Slow{session->id});
    for (const Subscription* subscription : realm_.broker().subscriptions_of(*session)) {
      membership_.add(fact_of(*session, *subscription));
    }
  }
  // By registration, so that its callees keep their order.
  for (const auto& [id, registration] : realm_.dealer().registry().registrations()) {
    for (const realm::Callee& callee : registration->callees) {
      if (!callee.session->remote) membership_.add(fact_of(*callee.session, *registration));
    }
  }
}

}  // namespace spillway::cluster
