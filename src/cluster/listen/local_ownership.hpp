// Tracks the listeners of this node's providers and the topics that they own, and fences
// publications by providers that are not the owner. When the node loses its lease, it revokes every
// topic. Owned by the realm's thread.
#pragma once

#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "cluster/listen/epoch_filter.hpp"
#include "cluster/listen/fenced_publish_counter.hpp"
#include "listen/pattern.hpp"

namespace spillway::cluster {

class LocalOwnership final : public realm::RequestFilter,
                             private realm::Observer,
                             private MembershipObserver {
 public:
  LocalOwnership(const Environment& environment, Membership& membership, const EpochFilter& filter,
                 FencedPublishCounter& fenced_counter);

  realm::Decision check(realm::Session& session, const realm::AccessRequest& attempt) override {
    if (providers_.empty() || attempt.action != realm::Action::publish) return realm::Allow{};
    return check_publication(session, attempt.uri);
  }

  void add_listener(const ListenerRecord& listener_record, listen::Pattern pattern);
  std::vector<const listen::Pattern*> patterns_of(SessionId session) const;

  // While an accept is unanswered, the session's publications on topics that it listens for, but
  // does not own yet, are delayed.
  void begin_accept(SessionId session);
  void end_accept(SessionId session);
  void add_ownership(const Ownership& ownership);

  // Empty unless the session owns the topic.
  std::string_view stamps_of(SessionId session, std::string_view topic) const;
  std::size_t topics() const { return topics_; }

 private:
  struct LocalListener {
    ListenerRecord record;
    listen::Pattern pattern;
  };
  struct Topic {
    std::vector<Ownership> ownerships;
    std::string stamps;
  };
  struct Provider {
    std::map<ListenerId, LocalListener> listeners;
    std::map<std::string, Topic, std::less<>> topics;
    std::size_t accepts = 0;
  };

  void on_leave(realm::Session& session) override;
  void on_rights_changed(realm::Session& session, const realm::IsLost& is_lost) override;
  void on_shutdown() override { revoke_all(EndReason::shutdown); }
  void on_removed(const Record& record, Removal removal) override;
  void on_node_joined() override;
  void on_lease_changed() override;

  realm::Decision check_publication(const realm::Session& session, std::string_view topic) const;
  bool is_contested(std::string_view topic) const;
  void revoke(const Ownership& ownership, EndReason why);
  void revoke_all(Provider& provider, EndReason why);
  void revoke_all(EndReason why);

  realm::Realm& realm_;
  Membership& membership_;
  const EpochFilter& filter_;
  FencedPublishCounter& fenced_counter_;
  std::unordered_map<SessionId, Provider> providers_;
  std::size_t topics_ = 0;
  std::set<SessionId> unblocked_;
  DeferredTask retry_;
};

}  // namespace spillway::cluster
