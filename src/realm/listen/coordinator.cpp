// A listener's life.
#include "realm/listen/coordinator.hpp"

#include "policy/log.hpp"

namespace spillway::realm::listen {
namespace {

void expect_beat(Listener& listener) {
  if (listener.pulse && listener.terms.heartbeat) listener.pulse->start(*listener.terms.heartbeat);
}

}  // namespace

std::optional<Refusal> check_start(const Broker& broker, const Settings& settings,
                                   const Session& session, const Pattern& pattern,
                                   const Terms& terms, std::span<const Pattern* const> others) {
  const bool is_exact = pattern.match() == wamp::Match::exact;
  if (terms.standing && !is_exact) {
    return Refusal{error::kInvalidArgument, "standing needs match to be exact"};
  }
  if (is_exact && !session.may(Action::publish, pattern.text())) {
    return Refusal{error::kNotAuthorized,
                   "providing " + quote(pattern.text()) + " needs the right to publish to it"};
  }
  if (!broker.is_subscribed(session, kOnOffer)) {
    return Refusal{error::kNotSubscribed, fmt::format("subscribe to {} first", kOnOffer)};
  }

  if (others.size() >= settings.max_listeners) {
    return Refusal{
        error::kLimitExceeded,
        fmt::format("a session may have {} listeners (max_listeners)", settings.max_listeners)};
  }
  std::size_t regex_size = pattern.regex_size();
  for (const Pattern* other : others) regex_size += other->regex_size();
  if (regex_size > kMaxRegexSize) {
    return Refusal{error::kLimitExceeded,
                   fmt::format("a session's regular expressions may have {} instructions "
                               "together, and these would have {}",
                               kMaxRegexSize, regex_size)};
  }
  return std::nullopt;
}

Coordinator::Coordinator(Realm& realm, const Settings& settings,
                         std::shared_ptr<Scheduler> scheduler, Ledger& ledger)
    : realm_(realm),
      settings_(settings),
      ledger_(ledger),
      selector_(std::move(scheduler)),
      directory_(realm.broker(), agenda_, [this](Seat& seat) { allocator_.review_soon(seat); }),
      allocator_({realm, settings_, ledger, agenda_, directory_, selector_, notices_},
                 [this](Listener& listener) { stop_soon(listener); }) {
  realm.add_observer(*this);
  realm.add_gate(fence_);
}

void Coordinator::reconfigure(const Settings& settings, std::shared_ptr<Scheduler> scheduler) {
  settings_ = settings;
  selector_.use(std::move(scheduler));
  for (const auto& [session, listeners] : roster_) {
    for (const auto& [id, listener] : listeners) {
      const Pool& pool = listener->pool;
      if (pool.listeners.front() == listener.get()) allocator_.review_soon(pool.seats);
    }
  }
}

Expected<ListenerId, Refusal> Coordinator::start(Session& session, Pattern pattern,
                                                 const std::string& group, const Terms& terms) {
  std::vector<const Pattern*> others;
  for (const Listener* other : listeners_of(session)) others.push_back(&other->pool.pattern);
  if (auto refusal = check_start(realm_.broker(), settings_, session, pattern, terms, others)) {
    return std::move(*refusal);
  }
  last_listener_ = next_id(last_listener_);
  adopt(session, last_listener_, std::move(pattern), group, terms);
  return last_listener_;
}

void Coordinator::adopt(Session& session, ListenerId id, Pattern pattern, const std::string& group,
                        const Terms& terms) {
  Pool& pool = directory_.pool_for(std::move(pattern), group);
  Listener& listener =
      *(roster_[session.id][id] = std::make_shared<Listener>(id, session, pool, terms));
  // What the others have not been sent yet is shared out afresh.
  for (Listener* other : pool.listeners) allocator_.withdraw_queued(*other);
  pool.listeners.push_back(&listener);
  allocator_.offer_parked(listener);

  if (terms.standing) {
    ++pool.standing;
    Topic& topic = directory_.seat_in(pool, pool.pattern.text()).topic;
    topic.deleted = false;
    for (Seat& seat : topic.seats) allocator_.review_soon(seat);
  }
  if (terms.heartbeat) {
    listener.pulse.emplace(realm_.timers(), [this, &listener] { on_silence(listener); });
    expect_beat(listener);
  }
}

Expected<Listener*, Refusal> Coordinator::find_listener(const Session& session,
                                                        ListenerId id) const {
  if (const auto own = roster_.find(session.id); own != roster_.end()) {
    if (const auto found = own->second.find(id); found != own->second.end()) {
      return found->second.get();
    }
  }
  return Refusal{error::kInvalidArgument,
                 fmt::format("this session has no listener {}", number(id))};
}

std::vector<Listener*> Coordinator::listeners_of(const Session& session) const {
  std::vector<Listener*> listeners;
  if (const auto own = roster_.find(session.id); own != roster_.end()) {
    for (const auto& [id, listener] : own->second) listeners.push_back(listener.get());
  }
  return listeners;
}

void Coordinator::ready(Listener& listener) {
  ++listener.times_ready;
  listener.unsupported = {};
  allocator_.offer_parked(listener);
}

void Coordinator::heartbeat(Listener& listener, std::optional<double> load) {
  listener.load = load.value_or(listener.load);
  expect_beat(listener);
  if (std::exchange(listener.silent, false)) allocator_.offer_starved(listener);
}

void Coordinator::on_silence(Listener& listener) {
  // Its beats may be waiting in a socket that the router is not reading.
  if (listener.session.is_paused()) return expect_beat(listener);
  spdlog::warn("realm {}: listener {} of session {} missed its heartbeat, and loses {} topics",
               realm_.settings().name, number(listener.id), number(listener.session.id),
               listener.owned.size());
  listener.silent = true;
  allocator_.withdraw_all(listener);
  allocator_.revoke_all(listener, Ending::heartbeat);
}

std::optional<Refusal> Coordinator::release(Listener& listener, std::string_view topic) {
  if (Topic* record = directory_.find(topic)) {
    const auto seat = std::ranges::find(record->seats, &listener, &Seat::owner);
    if (seat != record->seats.end()) {
      seat->released_by = listener.id;
      allocator_.revoke(*seat, Ending::given_up);
      return std::nullopt;
    }
  }
  return Refusal{kNotOwner,
                 fmt::format("listener {} does not own {}", number(listener.id), quote(topic))};
}

void Coordinator::reinstate(Listener& listener, std::string_view topic, Epoch epoch) {
  allocator_.reinstate(directory_.seat_in(listener.pool, topic), listener, epoch);
}

void Coordinator::evict(std::string_view topic, Epoch epoch) {
  Topic* record = directory_.find(topic);
  if (record == nullptr) return;
  for (Seat& seat : record->seats) {
    if (seat.owner != nullptr && seat.epoch == epoch) allocator_.revoke(seat, Ending::cluster);
  }
}

void Coordinator::drain(Listener& listener, const Reply& reply) {
  listener.drain_calls.push_back(reply);
  if (std::exchange(listener.stopping, true)) return;
  allocator_.withdraw_all(listener);
  if (listener.owned.empty()) return stop(listener);
  for (const auto& [id, seat] : listener.owned) allocator_.begin_round(*seat);
  allocator_.review_soon(listener.owned);
}

void Coordinator::stop_soon(Listener& listener) {
  agenda_.defer([this, weak = listener.weak_from_this()] {
    if (const auto alive = weak.lock()) stop(*alive);
  });
}

void Coordinator::stop(Listener& listener) {
  allocator_.withdraw_all(listener);
  allocator_.revoke_all(listener, Ending::given_up);
  ledger_.forget(listener.session.id, listener.id);
  for (const Reply& call : listener.drain_calls) call.done();

  Pool& pool = listener.pool;
  std::erase(pool.listeners, &listener);
  if (listener.terms.standing) --pool.standing;
  if (listener.terms.standing || pool.listeners.empty()) allocator_.review_soon(pool.seats);
  if (pool.listeners.empty()) directory_.remove(pool);

  const auto own = roster_.find(listener.session.id);
  own->second.erase(ListenerId{listener.id});
  if (own->second.empty()) roster_.erase(own);
}

void Coordinator::on_leave(Session& session) {
  for (Listener* listener : listeners_of(session)) stop(*listener);
}

// Losing the right to publish costs only the topics concerned, which reconfigure() sees to.
void Coordinator::on_new_rights(Session& session, const IsLost& is_lost) {
  if (!is_lost(Action::call, "spillway.listen.start", wamp::Match::exact)) return;
  for (Listener* listener : listeners_of(session)) {
    listener->stopping = true;
    allocator_.withdraw_all(*listener);
    allocator_.revoke_all(*listener, Ending::not_authorized);
    realm_.broker().tell_revoked(
        session, {{"listener", listener->id}, {"pattern", listener->pool.pattern.text()}});
    stop(*listener);
  }
}

void Coordinator::on_shutdown() {
  for (const auto& [session, listeners] : roster_) {
    for (const auto& [id, listener] : listeners) {
      listener->stopping = true;
      allocator_.withdraw_all(*listener);
      allocator_.revoke_all(*listener, Ending::shutdown);
    }
  }
  while (!roster_.empty()) stop(*roster_.begin()->second.begin()->second);
}

void Coordinator::on_slow(Session& session, policy::Bound /*limit*/,
                          const policy::BacklogReport& /*report*/) {
  for (Listener* listener : listeners_of(session)) allocator_.withdraw_queued(*listener);
}

void Coordinator::on_recovered(Session& session, std::uint64_t /*dropped*/) {
  for (Listener* listener : listeners_of(session)) allocator_.offer_starved(*listener);
}

}  // namespace spillway::realm::listen
