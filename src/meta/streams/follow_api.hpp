// spillway.stream.follow and unfollow. It belongs to the realm's thread.
#pragma once

#include <map>
#include <memory>

#include "meta/streams/follow.hpp"

namespace spillway::meta::streams {

class FollowApi : public realm::Observer {
 public:
  explicit FollowApi(Context& context);

  void on_growth(const std::string& stream, Sequence last);

 private:
  void follow(const ProcedureCall& call);
  void unfollow(const ProcedureCall& call);
  void on_unsubscribe(Session& session, const realm::Subscription& subscription) override;
  void on_new_rights(Session& session, const realm::IsLost& is_lost) override;

  Context& context_;
  std::map<std::string, std::map<SessionId, std::shared_ptr<Follow>>> follows_;  // by stream
};

}  // namespace spillway::meta::streams
