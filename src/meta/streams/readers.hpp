// Which sessions may see a stored event, and how they are told of those that they miss.
// It belongs to the realm's thread.
#pragma once

#include <map>
#include <string>
#include <unordered_map>

#include "meta/streams/vocabulary.hpp"
#include "realm/realm.hpp"

namespace spillway::meta::streams {

// Consecutive events that a follower or a queue does not get.
struct Missed {
  std::string stream;
  std::string queue;  // empty for a follower
  std::string_view reason;
  std::uint64_t count = 1;
  std::optional<Sequence> first;
};

class Readers : public realm::Observer {
 public:
  explicit Readers(realm::Realm& realm);

  // What is stored beside the payload: the details and the audience. Usually nothing.
  std::string attributes_of(const realm::Publication& publication) const;
  static Value details_of(const Event& event);
  static bool names_sessions(const Event& event);

  // By the session's rights, and by the publisher's lists. A list of session ids says nothing of a
  // session that joined later, which may be an excluded client come back: that one is not admitted.
  bool admits(const Session& session, const Event& event) const;

  // Sends a gap notice, now or when the session subscribes to them.
  void tell(Session& session, const Missed& missed);

 private:
  void on_join(Session& session) override { ordinals_[session.id] = ++joined_; }
  void on_leave(Session& session) override;
  void on_subscribe(Session& session, const realm::Subscription& subscription) override;

  realm::Realm& realm_;
  const std::uint64_t run_;  // tells this run's ordinals from those of others
  std::uint64_t joined_ = 0;
  std::unordered_map<SessionId, std::uint64_t> ordinals_;
  std::unordered_map<SessionId, std::vector<Missed>> untold_;
};

}  // namespace spillway::meta::streams
