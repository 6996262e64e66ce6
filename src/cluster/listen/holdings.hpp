// What this node's providers listen for and own, as they have been told, and the fence that holds
// them to it. Without its lease the node takes every topic from them. It belongs to the realm's
// thread.
#pragma once

#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "cluster/listen/epoch_filter.hpp"
#include "cluster/listen/fence_tally.hpp"
#include "realm/listen/pattern.hpp"

namespace spillway::cluster {

class Holdings final : public realm::Gate, private realm::Observer, private Part {
 public:
  Holdings(const Environment& environment, Membership& membership, const EpochFilter& filter,
           FenceTally& tally);

  realm::Decision check(realm::Session& session, const realm::Attempt& attempt) override {
    if (providers_.empty() || attempt.action != realm::Action::publish) return realm::Allow{};
    return check_publication(session, attempt.uri);
  }

  void add_listener(const Listening& listening, realm::listen::Pattern pattern);
  std::vector<const realm::listen::Pattern*> patterns_of(SessionId session) const;

  // The session's publications wait while it has an accept that is not answered.
  void begin_accept(SessionId session);
  void end_accept(SessionId session);
  void take(const Ownership& ownership);

  // Empty unless the session owns the topic.
  std::string_view stamps_of(SessionId session, std::string_view topic) const;
  std::size_t topics() const { return topics_; }

 private:
  struct Listener {
    Listening fact;
    realm::listen::Pattern pattern;
  };
  struct Topic {
    std::vector<Ownership> ownerships;
    std::string stamps;
  };
  struct Provider {
    std::map<ListenerId, Listener> listeners;
    std::map<std::string, Topic, std::less<>> topics;
    std::size_t accepts = 0;
  };

  void on_leave(realm::Session& session) override;
  void on_new_rights(realm::Session& session, const realm::IsLost& is_lost) override;
  void on_shutdown() override { revoke_all(Ending::shutdown); }
  void on_removed(const Fact& fact, Removal removal) override;
  void on_entered() override;
  void on_lease() override;

  realm::Decision check_publication(const realm::Session& session, std::string_view topic) const;
  bool is_contested(std::string_view topic) const;
  void revoke(const Ownership& ownership, Ending why);
  void revoke_all(Provider& provider, Ending why);
  void revoke_all(Ending why);

  realm::Realm& realm_;
  Membership& membership_;
  const EpochFilter& filter_;
  FenceTally& tally_;
  std::unordered_map<SessionId, Provider> providers_;
  std::size_t topics_ = 0;
  std::set<SessionId> unblocked_;
  Deferred retry_;
};

}  // namespace spillway::cluster
