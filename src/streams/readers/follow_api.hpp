// The procedures spillway.stream.follow and unfollow. Owned by the realm's thread.
#pragma once

#include <map>
#include <memory>

#include "streams/call_order.hpp"
#include "streams/readers/position.hpp"
#include "streams/readers/stream_cursor.hpp"

namespace spillway::streams {

class FollowApi : public realm::Observer {
 public:
  // For one session and stream.
  static constexpr std::size_t kMaxFollows = 64;

  explicit FollowApi(Context& context);

  void on_rewind(const std::string& stream, Sequence kept);

 private:
  using Cursors = std::map<ReaderKey, std::shared_ptr<StreamCursor>>;

  // A call of follow that waits for the store.
  struct Request {
    ReaderKey key;
    Selection events;
    Reply reply;
    bool has_position;
    std::shared_ptr<const realm::AccessRights> rights;  // that it was allowed under
  };

  void follow(const ProcedureCall& call);
  void start(const Request& request, const Start& at);
  std::optional<WampError> check_room(const Session& session, const Request& request) const;
  void unfollow(const ProcedureCall& call);
  Cursors::iterator end_follow(Session& session, Cursors::iterator follow);
  void on_unsubscribe(Session& session, const realm::Subscription& subscription) override;
  void on_rights_changed(Session& session, const realm::IsLost& is_lost) override;

  Context& context_;
  CallOrder order_{context_.limiter};
  Cursors cursors_;
};

}  // namespace spillway::streams
