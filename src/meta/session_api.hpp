// The wamp.session.* procedures and topics of one realm. Owned by the realm's thread.
#pragma once

#include "realm/realm.hpp"

namespace spillway::meta {

class SessionApi : private realm::Observer {
 public:
  explicit SessionApi(realm::Realm& realm);

 private:
  void on_join(realm::Session& session) override;
  void on_leave(realm::Session& session) override;

  realm::Realm& realm_;
};

realm::WampError no_such_session(SessionId id);

}  // namespace spillway::meta
