#include "cluster/listen/office.hpp"

#include <limits>

namespace spillway::cluster {
namespace {

// Every other notice of listen comes from the session's own node.
bool concerns_coordinator(const Subscribed& subscribed) {
  return subscribed.match == wamp::Match::exact &&
         (!wamp::is_reserved(subscribed.pattern) || subscribed.pattern == realm::listen::kOnOffer);
}

}  // namespace

namespace listen = realm::listen;
using realm::Session;

Office::Office(const Environment& environment, const State& state, const ListenSetup& setup,
               Proxy::Route& route, listen::Ledger& ledger)
    : served_realm_(environment.realm),
      state_(state),
      realm_({.name = environment.realm_name()}, served_realm_.limits(), environment.timers()),
      proxies_(realm_, route),
      coordinator_(realm_, setup.settings, setup.scheduler, ledger) {
  setup.add_api(realm_.procedures(), coordinator_);
  coordinator_.allocator().number_offers_after(OfferId{environment.time_of_day()});
  for (const Fact* fact : state.in_order()) {
    const auto* owned = std::get_if<Ownership>(fact);
    if (owned == nullptr) {
      on_added(*fact);
    } else if (listen::Listener* listener = find_listener(owned->session, owned->listener)) {
      coordinator_.reinstate(*listener, owned->topic, owned->epoch);
    }
  }
}

void Office::reconfigure(const ListenSetup& setup) {
  for (Session* session : realm_.sessions()) copy_rights(*session);
  coordinator_.reconfigure(setup.settings, setup.scheduler);
}

void Office::on_added(const Fact& fact) {
  if (const auto* profile = std::get_if<Profile>(&fact)) {
    // Its own node puts each message into the form that it takes.
    Profile plain = *profile;
    plain.serializer = Serializer::msgpack;
    plain.max_message = std::numeric_limits<std::size_t>::max();
    if (Session* session = proxies_.add(plain)) {
      copy_rights(*session);
      review_availability(*session);
    }
  } else if (const auto* subscribed = std::get_if<Subscribed>(&fact)) {
    if (!concerns_coordinator(*subscribed)) return;
    realm_.broker().add_remote(*realm_.find(subscribed->session), subscribed->match,
                               subscribed->pattern);
  } else if (const auto* listening = std::get_if<Listening>(&fact)) {
    add_listener(*listening);
  } else if (const auto* deleted = std::get_if<Deleted>(&fact)) {
    coordinator_.delete_topic(deleted->topic);
  } else {
    on_slow_or_resigned(fact);
  }
}

void Office::on_removed(const Fact& fact, Removal removal) {
  if (const auto* profile = std::get_if<Profile>(&fact)) {
    proxies_.remove(profile->session);
  } else if (const auto* subscribed = std::get_if<Subscribed>(&fact)) {
    realm_.broker().remove_remote(*realm_.find(subscribed->session), subscribed->match,
                                  subscribed->pattern);
  } else if (const auto* listening = std::get_if<Listening>(&fact)) {
    if (auto* listener = find_listener(listening->session, listening->listener)) {
      coordinator_.stop(*listener);
    }
  } else if (const auto* ownership = std::get_if<Ownership>(&fact)) {
    if (!removal.replaced) coordinator_.evict(ownership->topic, ownership->epoch);
  } else if (const auto* deleted = std::get_if<Deleted>(&fact)) {
    if (removal.why != Ending::unwanted) coordinator_.undelete(deleted->topic);
  } else {
    on_slow_or_resigned(fact);
  }
}

void Office::on_fenced(SessionId session, ListenerId id, std::uint64_t total) {
  if (state_.find(Listening{session, id}) == nullptr) return;
  if (listen::Listener* listener = find_listener(session, id)) listener->fenced = total;
}

void Office::on_slow_or_resigned(const Fact& fact) {
  if (const auto* slow = std::get_if<Slow>(&fact)) {
    review_availability(*realm_.find(slow->session));
  } else if (const auto* resigned = std::get_if<Resigned>(&fact)) {
    for (Session* session : proxies_.of(resigned->member)) review_availability(*session);
  }
}

// The sessions of a node without a lease get no offers, just as slow ones.
void Office::review_availability(Session& session) {
  const bool slow = state_.find(Slow{session.id}) != nullptr ||
                    state_.find(Resigned{Proxy::of(session).member()}) != nullptr;
  if (slow == session.slow) return;
  if (slow) {
    realm_.on_slow(session.id, {}, {});
  } else {
    realm_.on_recovered(session.id, 0);
  }
}

void Office::copy_rights(Session& session) {
  if (const Session* known = served_realm_.find(session.id)) session.rights = known->rights;
}

void Office::add_listener(const Listening& listening) {
  // Its own node has held it to the limits.
  auto pattern = listen::Pattern::parse(listening.pattern, listening.match,
                                        {std::numeric_limits<std::size_t>::max()});
  if (!pattern) return;
  listen::Terms terms{.standing = listening.standing};
  if (listening.heartbeat_ms > 0)
    terms.heartbeat = std::chrono::milliseconds(listening.heartbeat_ms);
  if (listening.capacity > 0) terms.capacity = listening.capacity;
  coordinator_.adopt(*realm_.find(listening.session), listening.listener, std::move(*pattern),
                     listening.group, terms);
}

listen::Listener* Office::find_listener(SessionId session, ListenerId id) {
  const auto listener = coordinator_.find_listener(*realm_.find(session), id);
  return listener ? *listener : nullptr;
}

}  // namespace spillway::cluster
