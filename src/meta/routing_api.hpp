// One realm's wamp.subscription.* and wamp.registration.* procedures and topics, and
// spillway.topic.list. Event history is in streams/readers/history.hpp. Owned by the realm's
// thread.
#pragma once

#include "realm/realm.hpp"

namespace spillway::meta {

class RoutingApi : private realm::Observer {
 public:
  explicit RoutingApi(realm::Realm& realm);

 private:
  void on_subscribe(realm::Session& session, const realm::Subscription& subscription) override;
  void on_unsubscribe(realm::Session& session, const realm::Subscription& subscription) override;
  void on_register(realm::Session& session, const realm::Registration& registration) override;
  void on_unregister(realm::Session& session, const realm::Registration& registration) override;
  void on_revoke(realm::Session& session, const realm::Registration& registration,
                 std::string_view reason) override;

  realm::Broker& broker_;
};

}  // namespace spillway::meta
