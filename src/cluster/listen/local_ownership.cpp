#include "cluster/listen/local_ownership.hpp"

#include "listen/fence.hpp"
#include "listen/listen_events.hpp"

namespace spillway::cluster {

using realm::Session;

LocalOwnership::LocalOwnership(const Environment& environment, Membership& membership,
                               const EpochFilter& filter, FencedPublishCounter& fenced_counter)
    : realm_(environment.realm),
      membership_(membership),
      filter_(filter),
      fenced_counter_(fenced_counter),
      retry_(environment, [this] {
        for (const SessionId session : std::exchange(unblocked_, {}))
          realm_.retry_deferred(session);
      }) {
  realm_.add_observer(*this);
  membership.add_observer(*this);
}

realm::Decision LocalOwnership::check_publication(const Session& session,
                                                  std::string_view topic) const {
  const auto provider = providers_.find(session.id);
  if (provider == providers_.end()) return realm::Allow{};
  const auto fence = [&](ListenerId listener) {
    fenced_counter_.count(session.id, listener);
    return listen::not_owner_of(topic);
  };
  const auto& topics = provider->second.topics;
  if (const auto owned = topics.find(topic); owned != topics.end()) {
    const auto& [ownerships, stamps] = owned->second;
    if (membership_.holds_lease() && !filter_.is_stale(topic, stamps)) return realm::Allow{};
    return fence(ownerships.front().listener);
  }
  for (const auto& [id, listener] : provider->second.listeners) {
    if (!listener.pattern.matches(topic)) continue;
    if (provider->second.accepts > 0) return realm::Defer{};
    if (membership_.state().find(DeletedTopic{std::string(topic)}) != nullptr) break;
    if (listener.record.standing || is_contested(topic)) return fence(id);
  }
  return realm::Allow{};
}

// A node without a lease cannot know the owners, so it assumes that every topic has one.
bool LocalOwnership::is_contested(std::string_view topic) const {
  return !membership_.holds_lease() || realm_.broker().find(wamp::Match::exact, topic) != nullptr ||
         !membership_.state().all<Ownership>(keys_of_owners(topic)).empty();
}

void LocalOwnership::add_listener(const ListenerRecord& listener_record, listen::Pattern pattern) {
  providers_[listener_record.session].listeners.emplace(
      listener_record.listener, LocalListener{listener_record, std::move(pattern)});
}

std::vector<const listen::Pattern*> LocalOwnership::patterns_of(SessionId session) const {
  std::vector<const listen::Pattern*> patterns;
  if (const auto provider = providers_.find(session); provider != providers_.end()) {
    for (const auto& [id, listener] : provider->second.listeners)
      patterns.push_back(&listener.pattern);
  }
  return patterns;
}

void LocalOwnership::begin_accept(SessionId session) { ++providers_[session].accepts; }

void LocalOwnership::end_accept(SessionId session) {
  const auto provider = providers_.find(session);
  if (provider == providers_.end()) return;
  --provider->second.accepts;
  unblocked_.insert(session);
  retry_.request();
}

void LocalOwnership::add_ownership(const Ownership& ownership) {
  Topic& topic = providers_[ownership.session].topics[ownership.topic];
  topic.ownerships.push_back(ownership);
  add_stamp(topic.stamps, ownership);
  ++topics_;
}

std::string_view LocalOwnership::stamps_of(SessionId session, std::string_view topic) const {
  if (topics_ == 0) return {};
  const auto provider = providers_.find(session);
  if (provider == providers_.end()) return {};
  const auto owned = provider->second.topics.find(topic);
  return owned == provider->second.topics.end() ? std::string_view() : owned->second.stamps;
}

void LocalOwnership::revoke(const Ownership& ownership, EndReason why) {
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
  if (owner == nullptr || why == EndReason::released) return;
  realm_.broker().publish_meta_to(
      *owner, listen::kOnRevoke,
      listen::revoke_event_args(ownership.listener, ownership.topic, why));
}

void LocalOwnership::revoke_all(Provider& provider, EndReason why) {
  while (!provider.topics.empty()) {
    revoke(Ownership(provider.topics.begin()->second.ownerships.front()), why);
  }
}

void LocalOwnership::revoke_all(EndReason why) {
  for (auto& [session, provider] : providers_) revoke_all(provider, why);
}

// Handles the loss of the right to listen. The leader revokes topics that may not be published to.
void LocalOwnership::on_rights_changed(Session& session, const realm::IsLost& is_lost) {
  const auto provider = providers_.find(session.id);
  if (provider == providers_.end() ||
      !is_lost(realm::Action::call, "spillway.listen.start", wamp::Match::exact)) {
    return;
  }
  revoke_all(provider->second, EndReason::not_authorized);
  for (const auto& [id, listener] : std::exchange(provider->second.listeners, {})) {
    realm_.broker().notify_revoked(session,
                                   {{"listener", id}, {"pattern", listener.record.pattern}});
    membership_.remove(listener.record, EndReason::not_authorized);
  }
}

void LocalOwnership::on_leave(Session& session) {
  const auto left = providers_.extract(session.id);
  if (left.empty()) return;
  for (const auto& [name, topic] : left.mapped().topics) topics_ -= topic.ownerships.size();
}

void LocalOwnership::on_removed(const Record& record, Removal removal) {
  if (const auto* ownership = std::get_if<Ownership>(&record))
    return revoke(*ownership, removal.why);
  // When this node leaves, its listeners are kept, and are proposed again when it rejoins.
  const auto* listener = std::get_if<ListenerRecord>(&record);
  if (listener == nullptr || !membership_.is_member()) return;
  const auto provider = providers_.find(listener->session);
  if (provider != providers_.end()) provider->second.listeners.erase(listener->listener);
}

void LocalOwnership::on_node_joined() {
  for (const auto& [session, provider] : providers_) {
    for (const auto& [id, listener] : provider.listeners) membership_.add(listener.record);
  }
}

void LocalOwnership::on_lease_changed() {
  if (!membership_.holds_lease()) revoke_all(EndReason::cluster);
}

}  // namespace spillway::cluster
