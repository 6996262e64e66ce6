// Puts this node's sessions into the shared log, with what they subscribe to and register, and does
// so afresh whenever the node has joined. It belongs to the realm's thread.
#pragma once

#include "cluster/sessions/holdback.hpp"

namespace spillway::cluster {

class Announcer final : private realm::Observer, private Part {
 public:
  Announcer(const Environment& environment, Membership& membership, Holdback& holdback);

 private:
  void on_join(realm::Session& session) override;
  void on_leave(realm::Session& session) override;
  void on_subscribe(realm::Session& session, const realm::Subscription& subscription) override;
  void on_subscribe_again(realm::Session& session,
                          const realm::Subscription& subscription) override;
  void on_unsubscribe(realm::Session& session, const realm::Subscription& subscription) override;
  void on_register(realm::Session& session, const realm::Registration& registration) override;
  void on_unregister(realm::Session& session, const realm::Registration& registration) override;
  void on_slow(realm::Session& session, policy::Bound limit,
               const policy::BacklogReport& report) override;
  void on_recovered(realm::Session& session, std::uint64_t dropped) override;

  void on_entered() override;

  realm::Realm& realm_;
  Membership& membership_;
  Holdback& holdback_;
};

}  // namespace spillway::cluster
