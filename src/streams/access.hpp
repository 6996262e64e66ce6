// Decides whether a session may read a stream's topics or use a queue. The same rules apply to a
// call, to its answer from the store, and to a reload. Called on the realm's thread.
#pragma once

#include <functional>

#include "realm/realm.hpp"
#include "streams/filter.hpp"

namespace spillway::streams {

class Access {
 public:
  // For a call that is being handled. A dynamic authorizer may defer the decision.
  static Access of_caller(const ProcedureCall& call);
  // For a decision that cannot wait. A dynamic authorizer's earlier answers stand.
  static Access of_session(Realm& realm, Session& session);
  // For Observer::on_rights_changed().
  static Access after_change(const Session& session, const realm::IsLost& is_lost);

  realm::Decision to_call(std::string_view procedure) const;
  realm::Decision to_read(const Selection& events) const;
  // A queue takes both this and the right to read its events.
  realm::Decision to_name_queue(const StreamSettings& stream, const std::string& queue) const;

  // Why the session may not be a follower, or a member, if it may not.
  std::optional<WampError> refusal_to_follow(const Selection& events) const;
  std::optional<WampError> refusal_to_join(const Selection& events, const std::string& queue) const;
  bool may_manage(const Selection& events, const std::string& queue) const;

 private:
  using Ask = std::function<realm::Decision(Action, const TopicFilter&)>;

  Access(const Session& session, Ask ask) : session_(session), ask_(std::move(ask)) {}

  const Session& session_;
  Ask ask_;
};

// If this returns false the handler must return: ERROR has been sent, or the call is deferred.
bool enforce(const ProcedureCall& call, const realm::Decision& decision);

}  // namespace spillway::streams
