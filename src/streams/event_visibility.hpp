// Decides which sessions may see a stored event. Owned by the realm's thread.
#pragma once

#include <string>
#include <unordered_map>

#include "realm/realm.hpp"
#include "streams/common.hpp"

namespace spillway::streams {

class EventVisibility : public realm::Observer {
 public:
  explicit EventVisibility(realm::Realm& realm);

  // Encodes what is stored besides the payload: the details and the recipient filter. Usually
  // empty.
  std::string attributes_of(const realm::Publication& publication) const;
  static Value details_of(const Event& event);
  static bool filters_by_session_id(const Event& event);

  // Checks the session's rights and the publisher's recipient filter. If the filter lists session
  // ids, a session that joined after the event is never allowed, because it may be an excluded
  // client that reconnected. A webhook is no such client.
  bool allows(const Session& session, const Event& event) const;

 private:
  void on_join(Session& session) override { ordinals_[session.id] = ++joined_; }
  void on_leave(Session& session) override { ordinals_.erase(session.id); }

  const std::uint64_t run_;  // distinguishes this process's ordinals from those of others
  std::uint64_t joined_ = 0;
  std::unordered_map<SessionId, std::uint64_t> ordinals_;
};

}  // namespace spillway::streams
