// Closes each session whose token has expired. Owned by the realm's thread.
#pragma once

#include <map>
#include <unordered_map>

#include "realm/realm.hpp"

namespace spillway::auth {

// Closes the connection without GOODBYE, after which a stock client would not log in again. A
// resumable session is parked.
void ask_for_new_token(realm::Realm& realm, realm::Session& session);

class TokenExpiry {
 public:
  explicit TokenExpiry(realm::Realm& realm) : realm_(realm) {}

  // Replaces the session's earlier time.
  void set(SessionId session, Duration lifetime);
  void remove(SessionId session);

 private:
  using Deadlines = std::multimap<Instant, SessionId>;

  void close_expired();

  realm::Realm& realm_;
  Deadlines deadlines_;
  std::unordered_map<SessionId, Deadlines::iterator> by_session_;
  Timer timer_{realm_.timers(), [this] { close_expired(); }};
};

}  // namespace spillway::auth
