#include "streams/readers/follow_api.hpp"

#include "base/log.hpp"
#include "streams/access.hpp"

namespace spillway::streams {
namespace {

constexpr std::size_t kMaxLabelLength = 128;

ReaderKey follow_in(const ProcedureCall& call) {
  return {call.caller.id, call.get<std::string>("stream"), call.get<std::string>("label", "")};
}

// A follow counts against max_state as two subscriptions do.
std::size_t cost_of(const Selection& events) {
  return 2 * realm::StateBudget::cost_of(events.filter ? events.filter->topic : "");
}

}  // namespace

FollowApi::FollowApi(Context& context) : context_(context) {
  const auto stream = required("stream", Type::text);
  const auto label = optional("label", Type::text).within(1, kMaxLabelLength);
  context.add_reading_procedure(
      {kFollow,
       Scope::realm,
       {stream, optional("after", Type::count), optional("from_publication", Type::count),
        optional("after_publication", Type::count), kTopicParameter, kMatchParameter, label},
       std::bind_front(&FollowApi::follow, this)});
  context.add_procedure({"spillway.stream.unfollow",
                         Scope::own_session,
                         {stream, label},
                         std::bind_front(&FollowApi::unfollow, this)});
  context.realm.procedures().add_topic(kOnEvent, Scope::own_session);
  context.realm.add_observer(*this);
}

void FollowApi::on_rewind(const std::string& stream, Sequence kept) {
  for (const auto& [key, cursor] : cursors_) {
    if (key.stream == stream) cursor->rewind(kept);
  }
}

void FollowApi::follow(const ProcedureCall& call) {
  const auto position = position_in(call);
  if (!position) return;
  const auto events = context_.readable_events(call);
  if (!events || !context_.check_subscribed(call.caller, call.reply, kOnEvent)) return;

  const auto from = call.find<PublicationId>("from_publication");
  const Request request{follow_in(call), *events, call.reply, from || call.has("after"),
                        call.caller.rights};
  const auto then = [this, request, turn = order_.reserve(request.key)](std::optional<Start> at) {
    turn([this, request, at] {
      if (at) start(request, *at);
    });
  };
  if (from) return find_publication(context_, *events, *from, call.caller.id, call.reply, then);
  check_position(context_, events->stream.name, *position, call.caller.id, call.reply, then);
}

void FollowApi::start(const Request& request, const Start& at) {
  const auto& [key, events, reply, has_position, rights] = request;
  Session* session = context_.realm.find(key.session);
  if (session == nullptr || !context_.check_subscribed(*session, reply, kOnEvent)) return;
  auto refusal = check_room(*session, request);
  if (!refusal && session->rights != rights) {
    refusal = Access::of_session(context_.realm, *session).refusal_to_follow(events);
  }
  if (refusal) return reply.refuse(*refusal);

  if (const auto earlier = cursors_.find(key); earlier != cursors_.end()) {
    end_follow(*session, earlier);
  }
  context_.tail_of(key.stream).start_at(at.retained.last);
  const auto cursor = std::make_shared<StreamCursor>(context_, *session, events, key.name);
  cursors_.emplace(key, cursor);
  context_.realm.state_budget().charge(*session, cost_of(events));
  reply.result({{"first_sequence", at.retained.first}, {"current_sequence", at.retained.last}});
  cursor->start(has_position ? std::optional(at.after) : std::nullopt, at.retained);
}

std::optional<WampError> FollowApi::check_room(const Session& session,
                                               const Request& request) const {
  const ReaderKey& key = request.key;
  if (cursors_.contains(key)) return std::nullopt;
  const realm::StateBudget& budget = context_.realm.state_budget();
  if (!budget.has_room(session, cost_of(request.events))) return budget.refusal();
  std::size_t follows = 0;
  for (auto other = cursors_.lower_bound({key.session, key.stream});
       other != cursors_.end() && other->first.session == key.session &&
       other->first.stream == key.stream;
       ++other) {
    ++follows;
  }
  if (follows < kMaxFollows) return std::nullopt;
  return WampError{realm::error::kLimitExceeded,
                   fmt::format("a session may have {} follows of one stream", kMaxFollows)};
}

void FollowApi::unfollow(const ProcedureCall& call) {
  const ReaderKey key = follow_in(call);
  order_.run(key, [this, key, reply = call.reply] {
    Session* session = context_.realm.find(key.session);
    const auto follow = cursors_.find(key);
    const bool was_following = session != nullptr && follow != cursors_.end();
    if (was_following) end_follow(*session, follow);
    reply.result(was_following);
  });
}

FollowApi::Cursors::iterator FollowApi::end_follow(Session& session, Cursors::iterator follow) {
  context_.realm.state_budget().release(session, cost_of(follow->second->events()));
  return cursors_.erase(follow);
}

void FollowApi::on_unsubscribe(Session& session, const realm::Subscription& subscription) {
  if (!subscription.is_exactly(kOnEvent)) return;
  auto follow = cursors_.lower_bound({session.id});
  while (follow != cursors_.end() && follow->first.session == session.id) {
    follow = end_follow(session, follow);
  }
}

void FollowApi::on_rights_changed(Session& session, const realm::IsLost& is_lost) {
  const Access access = Access::after_change(session, is_lost);
  auto follow = cursors_.lower_bound({session.id});
  while (follow != cursors_.end() && follow->first.session == session.id) {
    if (!access.refusal_to_follow(follow->second->events())) {
      ++follow;
      continue;
    }
    Value notice{{"stream", follow->first.stream}};
    if (!follow->first.name.empty()) notice["label"] = follow->first.name;
    follow = end_follow(session, follow);
    context_.realm.broker().notify_revoked(session, std::move(notice));
  }
}

}  // namespace spillway::streams
