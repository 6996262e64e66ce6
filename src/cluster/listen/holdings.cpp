#include "cluster/listen/holdings.hpp"

#include "realm/listen/fence.hpp"
#include "realm/listen/notices.hpp"

namespace spillway::cluster {

using realm::Session;

Holdings::Holdings(const Environment& environment, Membership& membership,
                   const EpochFilter& filter, FenceTally& tally)
    : realm_(environment.realm),
      membership_(membership),
      filter_(filter),
      tally_(tally),
      retry_(environment, [this] {
        for (const SessionId session : std::exchange(unblocked_, {})) realm_.retry_held(session);
      }) {
  realm_.add_observer(*this);
  membership.add_part(*this);
}

realm::Decision Holdings::check_publication(const Session& session, std::string_view topic) const {
  const auto provider = providers_.find(session.id);
  if (provider == providers_.end()) return realm::Allow{};
  const auto fence = [&](ListenerId listener) {
    tally_.count(session.id, listener);
    return realm::listen::not_owner_of(topic);
  };
  const auto& topics = provider->second.topics;
  if (const auto owned = topics.find(topic); owned != topics.end()) {
    const auto& [ownerships, stamps] = owned->second;
    if (membership_.holds_lease() && !filter_.is_stale(topic, stamps)) return realm::Allow{};
    return fence(ownerships.front().listener);
  }
  for (const auto& [id, listener] : provider->second.listeners) {
    if (!listener.pattern.matches(topic)) continue;
    if (provider->second.accepts > 0) return realm::Later{};
    if (membership_.state().find(Deleted{std::string(topic)}) != nullptr) break;
    if (listener.fact.standing || is_contested(topic)) return fence(id);
  }
  return realm::Allow{};
}

// A node that is cut off cannot know, and its providers must not publish beside their successors.
bool Holdings::is_contested(std::string_view topic) const {
  return !membership_.holds_lease() || realm_.broker().find(wamp::Match::exact, topic) != nullptr ||
         !membership_.state().all<Ownership>(keys_of_owners(topic)).empty();
}

void Holdings::add_listener(const Listening& listening, realm::listen::Pattern pattern) {
  providers_[listening.session].listeners.emplace(listening.listener,
                                                  Listener{listening, std::move(pattern)});
}

std::vector<const realm::listen::Pattern*> Holdings::patterns_of(SessionId session) const {
  std::vector<const realm::listen::Pattern*> patterns;
  if (const auto provider = providers_.find(session); provider != providers_.end()) {
    for (const auto& [id, listener] : provider->second.listeners)
      patterns.push_back(&listener.pattern);
  }
  return patterns;
}

void Holdings::begin_accept(SessionId session) { ++providers_[session].accepts; }

void Holdings::end_accept(SessionId session) {
  const auto provider = providers_.find(session);
  if (provider == providers_.end()) return;
  --provider->second.accepts;
  unblocked_.insert(session);
  retry_.request();
}

void Holdings::take(const Ownership& ownership) {
  Topic& topic = providers_[ownership.session].topics[ownership.topic];
  topic.ownerships.push_back(ownership);
  add_stamp(topic.stamps, ownership);
  ++topics_;
}

std::string_view Holdings::stamps_of(SessionId session, std::string_view topic) const {
  if (topics_ == 0) return {};
  const auto provider = providers_.find(session);
  if (provider == providers_.end()) return {};
  const auto owned = provider->second.topics.find(topic);
  return owned == provider->second.topics.end() ? std::string_view() : owned->second.stamps;
}

void Holdings::revoke(const Ownership& ownership, Ending why) {
  const auto provider = providers_.find(ownership.session);
  if (provider == providers_.end()) return;
  const auto topic = provider->second.topics.find(ownership.topic);
  if (topic == provider->second.topics.end() ||
      std::erase_if(topic->second.ownerships,
                    [&](const Ownership& held) { return held.epoch == ownership.epoch; }) == 0) {
    return;
  }
  --topics_;
  topic->second.stamps.clear();
  for (const Ownership& other : topic->second.ownerships) add_stamp(topic->second.stamps, other);
  if (topic->second.stamps.empty()) provider->second.topics.erase(topic);

  Session* owner = realm_.find(ownership.session);
  if (owner == nullptr || why == Ending::given_up) return;
  realm_.broker().announce_privately(
      *owner, realm::listen::kOnRevoke,
      realm::listen::revocation(ownership.listener, ownership.topic, why));
}

void Holdings::revoke_all(Provider& provider, Ending why) {
  while (!provider.topics.empty()) {
    revoke(Ownership(provider.topics.begin()->second.ownerships.front()), why);
  }
}

void Holdings::revoke_all(Ending why) {
  for (auto& [session, provider] : providers_) revoke_all(provider, why);
}

// Losing the right to publish costs only the topics concerned, which the leader sees to.
void Holdings::on_new_rights(Session& session, const realm::IsLost& is_lost) {
  const auto provider = providers_.find(session.id);
  if (provider == providers_.end() ||
      !is_lost(realm::Action::call, "spillway.listen.start", wamp::Match::exact)) {
    return;
  }
  revoke_all(provider->second, Ending::not_authorized);
  for (const auto& [id, listener] : std::exchange(provider->second.listeners, {})) {
    realm_.broker().tell_revoked(session, {{"listener", id}, {"pattern", listener.fact.pattern}});
    membership_.remove(listener.fact, Ending::not_authorized);
  }
}

void Holdings::on_leave(Session& session) {
  const auto left = providers_.extract(session.id);
  if (left.empty()) return;
  for (const auto& [name, topic] : left.mapped().topics) topics_ -= topic.ownerships.size();
}

void Holdings::on_removed(const Fact& fact, Removal removal) {
  if (const auto* ownership = std::get_if<Ownership>(&fact)) return revoke(*ownership, removal.why);
  // Listeners outlast the node's exit, and are announced again.
  const auto* listening = std::get_if<Listening>(&fact);
  if (listening == nullptr || !membership_.is_member()) return;
  const auto provider = providers_.find(listening->session);
  if (provider != providers_.end()) provider->second.listeners.erase(listening->listener);
}

void Holdings::on_entered() {
  for (const auto& [session, provider] : providers_) {
    for (const auto& [id, listener] : provider.listeners) membership_.add(listener.fact);
  }
}

void Holdings::on_lease() {
  if (!membership_.holds_lease()) revoke_all(Ending::cluster);
}

}  // namespace spillway::cluster
