#include "streams/readers/follow_api.hpp"

#include "streams/readers/position.hpp"

namespace spillway::streams {

using store::LocateResult;

FollowApi::FollowApi(Context& context) : context_(context) {
  const auto stream = required("stream", Type::text);
  context.add_reading_procedure(
      {"spillway.stream.follow",
       Scope::realm,
       {stream, optional("after", Type::count), optional("from_publication", Type::count),
        optional("after_publication", Type::count)},
       std::bind_front(&FollowApi::follow, this)});
  context.add_procedure({"spillway.stream.unfollow",
                         Scope::own_session,
                         {stream},
                         std::bind_front(&FollowApi::unfollow, this)});
  context.realm.procedures().add_topic(kOnEvent, Scope::own_session);
  context.realm.add_observer(*this);
}

void FollowApi::on_growth(const std::string& stream, Sequence last) {
  for (const auto& [session, cursor] : cursors_[stream]) cursor->on_growth(last);
}

void FollowApi::on_rewind(const std::string& stream, Sequence kept) {
  for (const auto& [session, cursor] : cursors_[stream]) cursor->rewind(kept);
}

void FollowApi::follow(const ProcedureCall& call) {
  const auto position = position_in(call);
  if (!position) return;
  const StreamSettings* stream = context_.readable_stream(call);
  if (stream == nullptr || !context_.check_subscribed(call.caller, call.reply, kOnEvent)) return;

  const auto start = [this, stream, id = call.caller.id, reply = call.reply](
                         Sequence after, SequenceRange retained) {
    Session* session = context_.realm.find(id);
    if (session == nullptr || !context_.check_subscribed(*session, reply, kOnEvent)) return;
    auto& cursor = cursors_[stream->name][id];
    cursor = std::make_shared<StreamCursor>(context_, *session, stream->name, after);
    reply.result({{"first_sequence", retained.first}, {"current_sequence", retained.last}});
    cursor->on_growth(retained.last);
  };
  if (const auto from = call.find<PublicationId>("from_publication")) {
    return context_.store.locate(
        stream->name, *from,
        context_.on_read<LocateResult>(call.caller.id, call.reply,
                                       [start, from, reply = call.reply](const LocateResult& at) {
                                         if (!at.sequence)
                                           return reply.refuse(no_such_publication(*from));
                                         start(*at.sequence - 1, at.retained);
                                       }));
  }
  const auto after = call.find<Sequence>("after");
  check_position(context_, stream->name, *position, call, [start, after](SequenceRange retained) {
    start(after.value_or(retained.first - 1), retained);
  });
}

void FollowApi::unfollow(const ProcedureCall& call) {
  // Wait for any follow call that is still pending in the store.
  context_.store.after_pending(
      [this, stream = call.get<std::string>("stream"), id = call.caller.id, reply = call.reply] {
        const auto cursors = cursors_.find(stream);
        reply.result(cursors != cursors_.end() && cursors->second.erase(id) > 0);
      });
}

void FollowApi::on_unsubscribe(Session& session, const realm::Subscription& subscription) {
  if (!subscription.is_exactly(kOnEvent)) return;
  for (auto& [stream, cursors] : cursors_) cursors.erase(session.id);
}

void FollowApi::on_rights_changed(Session& session, const realm::IsLost& is_lost) {
  for (auto& [stream, cursors] : cursors_) {
    if (cursors.contains(session.id) &&
        context_.has_lost_access(is_lost, "spillway.stream.follow", stream)) {
      cursors.erase(session.id);
      context_.realm.broker().notify_revoked(session, {{"stream", stream}});
    }
  }
}

}  // namespace spillway::streams
