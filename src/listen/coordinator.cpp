// The coordinator's handling of listeners: start, heartbeat, release, drain and stop.
#include "listen/coordinator.hpp"

#include "base/log.hpp"

namespace spillway::listen {
namespace {

void restart_heartbeat_timer(ProviderListener& listener) {
  if (listener.heartbeat_timer && listener.options.heartbeat)
    listener.heartbeat_timer->start(*listener.options.heartbeat);
}

}  // namespace

std::optional<realm::WampError> check_start(const realm::Broker& broker, const Settings& settings,
                                            const realm::Session& session, const Pattern& pattern,
                                            const ListenOptions& options,
                                            std::span<const Pattern* const> others) {
  const bool is_exact = pattern.match() == wamp::Match::exact;
  if (options.standing && !is_exact) {
    return realm::WampError{realm::error::kInvalidArgument, "standing needs match to be exact"};
  }
  if (is_exact && !session.may(realm::Action::publish, pattern.text())) {
    return realm::WampError{realm::error::kNotAuthorized, "providing " + quote(pattern.text()) +
                                                              " needs the right to publish to it"};
  }
  if (!broker.is_subscribed(session, kOnOffer)) {
    return realm::WampError{realm::error::kNotSubscribed,
                            fmt::format("subscribe to {} first", kOnOffer)};
  }

  if (others.size() >= settings.max_listeners) {
    return realm::WampError{
        realm::error::kLimitExceeded,
        fmt::format("a session may have {} listeners (max_listeners)", settings.max_listeners)};
  }
  std::size_t regex_size = pattern.regex_size();
  for (const Pattern* other : others) regex_size += other->regex_size();
  if (regex_size > kMaxRegexSize) {
    return realm::WampError{realm::error::kLimitExceeded,
                            fmt::format("a session's regular expressions may have {} instructions "
                                        "together, and these would have {}",
                                        kMaxRegexSize, regex_size)};
  }
  return std::nullopt;
}

Coordinator::Coordinator(realm::Realm& realm, const Settings& settings,
                         std::shared_ptr<Scheduler> scheduler, OwnershipArbiter& arbiter)
    : realm_(realm),
      settings_(settings),
      arbiter_(arbiter),
      selector_(std::move(scheduler)),
      demand_index_(
          realm.broker(), settings_, task_queue_,
          [this](Assignment& assignment) { allocator_.review_soon(assignment); },
          [this] { enforce_limits_soon(); }),
      allocator_({realm, settings_, arbiter, task_queue_, demand_index_, selector_, events_},
                 [this](ProviderListener& listener) { stop_soon(listener); }) {
  realm.add_observer(*this);
  realm.add_filter(fence_);
}

void Coordinator::reconfigure(const Settings& settings, std::shared_ptr<Scheduler> scheduler) {
  settings_ = settings;
  selector_.use(std::move(scheduler));
  for (const auto& [session, listeners] : listeners_by_session_) {
    for (const auto& [id, listener] : listeners) {
      const ListenerPool& pool = listener->pool;
      if (pool.listeners.front() == listener.get()) allocator_.review_soon(pool.assignments);
    }
  }
}

void Coordinator::review_rights(const realm::Session& session) {
  for (ProviderListener* listener : listeners_of(session)) {
    allocator_.review_soon(listener->pool.assignments);
  }
}

Expected<ListenerId, realm::WampError> Coordinator::start(realm::Session& session, Pattern pattern,
                                                          const std::string& group,
                                                          const ListenOptions& options) {
  std::vector<const Pattern*> others;
  for (const ProviderListener* other : listeners_of(session))
    others.push_back(&other->pool.pattern);
  if (auto refusal = check_start(realm_.broker(), settings_, session, pattern, options, others)) {
    return std::move(*refusal);
  }
  if (auto refusal = check_regex_memory(session, pattern, group)) return std::move(*refusal);
  last_listener_ = next_id(last_listener_);
  adopt(session, last_listener_, std::move(pattern), group, options);
  return last_listener_;
}

void Coordinator::adopt(realm::Session& session, ListenerId id, Pattern pattern,
                        const std::string& group, const ListenOptions& options) {
  ListenerPool& pool = demand_index_.pool_for(std::move(pattern), group);
  ProviderListener& listener =
      *(listeners_by_session_[session.id][id] =
            std::make_shared<ProviderListener>(id, session, pool, options));
  // Redistribute the offers that are still queued for the pool's other listeners.
  for (ProviderListener* other : pool.listeners) allocator_.withdraw_queued(*other);
  pool.listeners.push_back(&listener);
  allocator_.offer_parked(listener);
  if (demand_index_.regex_memory() > settings_.max_regex_memory) enforce_limits_soon();

  if (options.standing) {
    ++pool.standing;
    Topic& topic = demand_index_.assignment_for(pool, pool.pattern.text()).topic;
    topic.deleted = false;
    for (Assignment& assignment : topic.assignments) allocator_.review_soon(assignment);
  }
  if (options.heartbeat) {
    listener.heartbeat_timer.emplace(realm_.timers(),
                                     [this, &listener] { on_heartbeat_timeout(listener); });
    restart_heartbeat_timer(listener);
  }
}

Expected<ProviderListener*, realm::WampError> Coordinator::find_listener(
    const realm::Session& session, ListenerId id) const {
  if (const auto own = listeners_by_session_.find(session.id); own != listeners_by_session_.end()) {
    if (const auto found = own->second.find(id); found != own->second.end()) {
      return found->second.get();
    }
  }
  return realm::WampError{realm::error::kInvalidArgument,
                          fmt::format("this session has no listener {}", number(id))};
}

std::vector<ProviderListener*> Coordinator::listeners_of(const realm::Session& session) const {
  std::vector<ProviderListener*> listeners;
  if (const auto own = listeners_by_session_.find(session.id); own != listeners_by_session_.end()) {
    for (const auto& [id, listener] : own->second) listeners.push_back(listener.get());
  }
  return listeners;
}

void Coordinator::ready(ProviderListener& listener) {
  ++listener.times_ready;
  listener.unsupported = {};
  allocator_.offer_parked(listener);
}

void Coordinator::heartbeat(ProviderListener& listener, std::optional<double> load) {
  listener.load = load.value_or(listener.load);
  restart_heartbeat_timer(listener);
  if (std::exchange(listener.silent, false)) allocator_.offer_starved(listener);
}

void Coordinator::on_heartbeat_timeout(ProviderListener& listener) {
  // The router is not reading from this session, so heartbeats may be waiting in its socket.
  if (listener.session.is_paused()) return restart_heartbeat_timer(listener);
  realm_.log().warn(listener.session, "missed the heartbeat of listener {}, which loses {} topics",
                    number(listener.id), listener.owned.size());
  listener.silent = true;
  allocator_.revoke_all(listener, EndReason::heartbeat);
}

std::optional<realm::WampError> Coordinator::release(ProviderListener& listener,
                                                     std::string_view topic) {
  if (Topic* record = demand_index_.find(topic)) {
    const auto assignment = std::ranges::find(record->assignments, &listener, &Assignment::owner);
    if (assignment != record->assignments.end()) {
      assignment->released_by = listener.id;
      allocator_.revoke(*assignment, EndReason::released);
      return std::nullopt;
    }
  }
  return realm::WampError{
      kNotOwner, fmt::format("listener {} does not own {}", number(listener.id), quote(topic))};
}

void Coordinator::restore_owner(ProviderListener& listener, std::string_view topic, Epoch epoch) {
  allocator_.restore_owner(demand_index_.assignment_for(listener.pool, topic), listener, epoch);
}

void Coordinator::evict(std::string_view topic, Epoch epoch) {
  Topic* record = demand_index_.find(topic);
  if (record == nullptr) return;
  for (Assignment& assignment : record->assignments) {
    if (assignment.owner != nullptr && assignment.epoch == epoch)
      allocator_.revoke(assignment, EndReason::cluster);
  }
}

void Coordinator::drain(ProviderListener& listener, const realm::Reply& reply) {
  listener.drain_calls.push_back(reply);
  if (std::exchange(listener.stopping, true)) return;
  allocator_.withdraw_all(listener);
  if (listener.owned.empty()) return stop(listener);
  for (const auto& [id, assignment] : listener.owned) allocator_.begin_round(*assignment);
  allocator_.review_soon(listener.owned);
}

void Coordinator::stop_soon(ProviderListener& listener) {
  task_queue_.defer([this, weak = listener.weak_from_this()] {
    if (const auto alive = weak.lock()) stop(*alive);
  });
}

void Coordinator::stop(ProviderListener& listener) {
  allocator_.revoke_all(listener, EndReason::released);
  arbiter_.forget(listener.session.id, listener.id);
  for (const realm::Reply& call : listener.drain_calls) call.done();

  ListenerPool& pool = listener.pool;
  std::erase(pool.listeners, &listener);
  if (listener.options.standing) --pool.standing;
  if (listener.options.standing || pool.listeners.empty()) allocator_.review_soon(pool.assignments);
  if (pool.listeners.empty()) demand_index_.remove(pool);

  const auto own = listeners_by_session_.find(listener.session.id);
  own->second.erase(ListenerId{listener.id});
  if (own->second.empty()) listeners_by_session_.erase(own);
}

void Coordinator::on_leave(realm::Session& session) {
  for (ProviderListener* listener : listeners_of(session)) stop(*listener);
}

// Stops the listeners of a session that may no longer start one. Losing the right to publish
// revokes only the affected topics, which a review finds.
void Coordinator::on_rights_changed(realm::Session& session, const realm::IsLost& is_lost) {
  if (!is_lost(realm::Action::call, "spillway.listen.start", wamp::Match::exact)) return;
  for (ProviderListener* listener : listeners_of(session)) {
    listener->stopping = true;
    allocator_.revoke_all(*listener, EndReason::not_authorized);
    realm_.broker().notify_revoked(
        session, {{"listener", listener->id}, {"pattern", listener->pool.pattern.text()}});
    stop(*listener);
  }
}

void Coordinator::on_shutdown() {
  for (const auto& [session, listeners] : listeners_by_session_) {
    for (const auto& [id, listener] : listeners) {
      listener->stopping = true;
      allocator_.revoke_all(*listener, EndReason::shutdown);
    }
  }
  while (!listeners_by_session_.empty())
    stop(*listeners_by_session_.begin()->second.begin()->second);
}

void Coordinator::on_slow(realm::Session& session, policy::LimitKind /*limit*/,
                          const policy::BacklogReport& /*report*/) {
  for (ProviderListener* listener : listeners_of(session)) allocator_.withdraw_queued(*listener);
}

void Coordinator::on_recovered(realm::Session& session, std::uint64_t /*dropped*/) {
  for (ProviderListener* listener : listeners_of(session)) allocator_.offer_starved(*listener);
}

}  // namespace spillway::listen
