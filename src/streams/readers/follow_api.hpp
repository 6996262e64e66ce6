// The procedures spillway.stream.follow and unfollow. Owned by the realm's thread.
#pragma once

#include <map>
#include <memory>

#include "streams/readers/stream_cursor.hpp"

namespace spillway::streams {

class FollowApi : public realm::Observer {
 public:
  explicit FollowApi(Context& context);

  void on_growth(const std::string& stream, Sequence last);
  void on_rewind(const std::string& stream, Sequence kept);

 private:
  void follow(const ProcedureCall& call);
  void unfollow(const ProcedureCall& call);
  void on_unsubscribe(Session& session, const realm::Subscription& subscription) override;
  void on_rights_changed(Session& session, const realm::IsLost& is_lost) override;

  Context& context_;
  std::map<std::string, std::map<SessionId, std::shared_ptr<StreamCursor>>> cursors_;  // by stream
};

}  // namespace spillway::streams
