#include "meta/streams/follow_api.hpp"

#include "meta/streams/arguments.hpp"

namespace spillway::meta::streams {

using store::streams::Located;
using store::streams::Page;

FollowApi::FollowApi(Context& context) : context_(context) {
  const auto stream = required("stream", Type::text);
  context.add_procedure(
      {"spillway.stream.follow",
       Scope::realm,
       {stream, optional("after", Type::count), optional("from_publication", Type::count)},
       std::bind_front(&FollowApi::follow, this)});
  context.add_procedure({"spillway.stream.unfollow",
                         Scope::own_session,
                         {stream},
                         std::bind_front(&FollowApi::unfollow, this)});
  context.realm.procedures().add_topic(kOnEvent, Scope::own_session);
  context.realm.add_observer(*this);
}

void FollowApi::on_growth(const std::string& stream, Sequence last) {
  for (const auto& [session, follow] : follows_[stream]) follow->reach(last);
}

void FollowApi::follow(const ProcedureCall& call) {
  if (!check_not_both(call, "after", "from_publication")) return;
  const StreamSettings* stream = context_.readable_stream(call);
  if (stream == nullptr || !context_.check_subscribed(call.caller, call.reply, kOnEvent)) return;

  const auto start = [this, stream, id = call.caller.id, reply = call.reply](Sequence after,
                                                                             Span held) {
    Session* session = context_.realm.find(id);
    if (session == nullptr || !context_.check_subscribed(*session, reply, kOnEvent)) return;
    auto& follow = follows_[stream->name][id];
    follow = std::make_shared<Follow>(context_, *session, stream->name, after);
    reply.result({{"first_sequence", held.first}, {"current_sequence", held.last}});
    follow->reach(held.last);
  };
  if (const auto from = given<PublicationId>(call, "from_publication")) {
    return context_.store.locate(
        stream->name, *from,
        context_.answering<Located>(call.reply,
                                    [start, from, reply = call.reply](const Located& at) {
                                      if (!at.sequence)
                                        return reply.refuse(no_such_publication(*from));
                                      start(*at.sequence - 1, at.held);
                                    }));
  }
  const auto after = given<Sequence>(call, "after");
  context_.store.read(stream->name, {},
                      context_.answering<Page>(call.reply, [start, after](const Page& page) {
                        start(after.value_or(page.held.first - 1), page.held);
                      }));
}

void FollowApi::unfollow(const ProcedureCall& call) {
  // Behind a follow that is still with the store.
  context_.store.after_pending(
      [this, stream = call.get<std::string>("stream"), id = call.caller.id, reply = call.reply] {
        const auto follows = follows_.find(stream);
        reply.result(follows != follows_.end() && follows->second.erase(id) > 0);
      });
}

void FollowApi::on_unsubscribe(Session& session, const realm::Subscription& subscription) {
  if (!subscription.is_exactly(kOnEvent)) return;
  for (auto& [stream, follows] : follows_) follows.erase(session.id);
}

void FollowApi::on_new_rights(Session& session, const realm::IsLost& is_lost) {
  for (auto& [stream, follows] : follows_) {
    if (follows.contains(session.id) &&
        context_.is_barred(is_lost, "spillway.stream.follow", stream)) {
      follows.erase(session.id);
      context_.realm.broker().tell_revoked(session, {{"stream", stream}});
    }
  }
}

}  // namespace spillway::meta::streams
