#include "cluster/listen/leader_coordinator.hpp"

#include <limits>

namespace spillway::cluster {
namespace {

// Of the listen notices only offers come from the leader. The session's own node sends the rest.
bool concerns_coordinator(const SubscriptionRecord& subscribed) {
  return subscribed.match == wamp::Match::exact &&
         (!wamp::is_reserved(subscribed.pattern) || subscribed.pattern == listen::kOnOffer);
}

}  // namespace

using realm::Session;

LeaderCoordinator::LeaderCoordinator(const Environment& environment, const ClusterState& state,
                                     const ListenSetup& setup, SessionProxy::Route& route,
                                     listen::OwnershipArbiter& arbiter)
    : served_realm_(environment.realm),
      state_(state),
      shadow_realm_({.name = environment.realm_name()}, served_realm_.limits(),
                    environment.timers()),
      proxies_(shadow_realm_, route),
      coordinator_(shadow_realm_, setup.settings, setup.scheduler, arbiter) {
  setup.add_api(shadow_realm_.procedures(), coordinator_);
  coordinator_.allocator().number_offers_after(OfferId{environment.time_of_day()});
  for (const Record* record : state.in_order()) {
    const auto* owned = std::get_if<Ownership>(record);
    if (owned == nullptr) {
      on_added(*record);
    } else if (listen::ProviderListener* listener =
                   find_listener(owned->session, owned->listener)) {
      coordinator_.restore_owner(*listener, owned->topic, owned->epoch);
    }
  }
}

void LeaderCoordinator::reconfigure(const ListenSetup& setup) {
  for (Session* session : shadow_realm_.sessions()) copy_rights(*session);
  coordinator_.reconfigure(setup.settings, setup.scheduler);
}

void LeaderCoordinator::on_added(const Record& record) {
  if (const auto* stored = std::get_if<SessionRecord>(&record)) {
    // The session's own node converts each message to the client's serializer and size limit.
    SessionRecord plain = *stored;
    plain.serializer = Serializer::msgpack;
    plain.max_message = std::numeric_limits<std::size_t>::max();
    if (Session* session = proxies_.add(plain)) {
      copy_rights(*session);
      update_availability(*session);
    }
  } else if (const auto* subscribed = std::get_if<SubscriptionRecord>(&record)) {
    if (!concerns_coordinator(*subscribed)) return;
    shadow_realm_.broker().subscribe_without_reply(*shadow_realm_.find(subscribed->session),
                                                   subscribed->match, subscribed->pattern);
  } else if (const auto* listener = std::get_if<ListenerRecord>(&record)) {
    add_listener(*listener);
  } else if (const auto* deleted = std::get_if<DeletedTopic>(&record)) {
    coordinator_.delete_topic(deleted->topic);
  } else {
    on_availability_changed(record);
  }
}

void LeaderCoordinator::on_removed(const Record& record, Removal removal) {
  if (const auto* session = std::get_if<SessionRecord>(&record)) {
    proxies_.remove(session->session);
  } else if (const auto* subscribed = std::get_if<SubscriptionRecord>(&record)) {
    shadow_realm_.broker().unsubscribe_without_reply(*shadow_realm_.find(subscribed->session),
                                                     subscribed->match, subscribed->pattern);
  } else if (const auto* stored = std::get_if<ListenerRecord>(&record)) {
    if (auto* listener = find_listener(stored->session, stored->listener)) {
      coordinator_.stop(*listener);
    }
  } else if (const auto* ownership = std::get_if<Ownership>(&record)) {
    if (!removal.replaced) coordinator_.evict(ownership->topic, ownership->epoch);
  } else if (const auto* deleted = std::get_if<DeletedTopic>(&record)) {
    if (removal.why != EndReason::unwanted) coordinator_.undelete(deleted->topic);
  } else {
    on_availability_changed(record);
  }
}

void LeaderCoordinator::on_updated(const SessionRecord& session_record) {
  if (Session* session = proxies_.find(session_record.session)) {
    shadow_realm_.update_remote(*session, session_record.present_identity());
    copy_rights(*session);
    coordinator_.review_rights(*session);
  }
}

void LeaderCoordinator::on_fenced(SessionId session, ListenerId id, std::uint64_t total) {
  if (state_.find(ListenerRecord{session, id}) == nullptr) return;
  if (listen::ProviderListener* listener = find_listener(session, id)) listener->fenced = total;
}

void LeaderCoordinator::on_availability_changed(const Record& record) {
  if (const auto* slow = std::get_if<SlowSession>(&record)) {
    update_availability(*shadow_realm_.find(slow->session));
  } else if (const auto* lease_lost = std::get_if<LeaseLost>(&record)) {
    for (Session* session : proxies_.of(lease_lost->member)) update_availability(*session);
  }
}

// Sessions on a node without a lease are treated as slow, so that they get no offers.
void LeaderCoordinator::update_availability(Session& session) {
  const bool slow = state_.find(SlowSession{session.id}) != nullptr ||
                    state_.find(LeaseLost{SessionProxy::of(session).member()}) != nullptr;
  if (slow == session.is_slow()) return;
  if (slow) {
    shadow_realm_.on_slow(session.id, {}, {});
  } else {
    shadow_realm_.on_recovered(session.id, 0);
  }
}

void LeaderCoordinator::copy_rights(Session& session) {
  if (const Session* known = served_realm_.find(session.id)) session.rights = known->rights;
}

void LeaderCoordinator::add_listener(const ListenerRecord& listener_record) {
  // The session's own node has already checked the pattern against the limits.
  auto pattern = listen::Pattern::parse(listener_record.pattern, listener_record.match,
                                        {std::numeric_limits<std::size_t>::max()});
  if (!pattern) return;
  listen::ListenOptions terms{.standing = listener_record.standing};
  if (listener_record.heartbeat_ms > 0)
    terms.heartbeat = std::chrono::milliseconds(listener_record.heartbeat_ms);
  if (listener_record.capacity > 0) terms.capacity = listener_record.capacity;
  coordinator_.adopt(*shadow_realm_.find(listener_record.session), listener_record.listener,
                     std::move(*pattern), listener_record.group, terms);
}

listen::ProviderListener* LeaderCoordinator::find_listener(SessionId session, ListenerId id) {
  const auto listener = coordinator_.find_listener(*shadow_realm_.find(session), id);
  return listener ? *listener : nullptr;
}

}  // namespace spillway::cluster
