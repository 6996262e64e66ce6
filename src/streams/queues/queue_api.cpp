#include "streams/queues/queue_api.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "streams/access.hpp"
#include "streams/queues/dead_letters.hpp"
#include "streams/queues/delivery_api.hpp"
#include "streams/readers/position.hpp"
#include "wamp/messages/options.hpp"

namespace spillway::streams {
namespace {

using store::QueueSettings;
using store::QueueStats;
using Kind = Settlement::Kind;

constexpr std::size_t kMaxQueueNameLength = 255;
constexpr std::size_t kMaxInFlight = 100'000;
constexpr std::uint64_t kMaxAckTimeoutMs = Milliseconds{std::chrono::days{30}}.count();

// Sends ERROR and returns nullopt if `after` is invalid.
std::optional<Sequence> queue_start_in(const ProcedureCall& call) {
  const Value after = call.get("after", Value(0));
  const auto start = after == "now" ? std::optional(store::kNow) : wamp::as_uint(after);
  call.check(start.has_value(), R"(after must be a sequence or "now")");
  return start;
}

WampError other_filter(const std::string& queue, const Filter& fixed) {
  return {realm::error::kInvalidArgument,
          fmt::format("queue {} was created for {}, and its filter cannot change", quote(queue),
                      fixed ? describe_topics(*fixed) : "the whole stream")};
}

}  // namespace

QueueApi::QueueApi(Context& context) : context_(context) {
  const auto add = [&](std::string_view uri, Scope scope, std::vector<realm::Parameter> parameters,
                       auto method, auto... bound) {
    context.add_procedure(
        {uri, scope, std::move(parameters), std::bind_front(method, this, bound...)});
  };
  const auto stream = required("stream", Type::text);
  const auto any_queue = required("queue", Type::text);
  const auto queue = any_queue.within(1, kMaxQueueNameLength);
  const auto sequence = required("sequence", Type::count);
  const auto count = [](std::string_view name) { return optional(name, Type::count); };

  add(kJoin, Scope::realm,
      {stream, queue, count("max_in_flight").within(1, kMaxInFlight),
       count("ack_timeout_ms").within(1, kMaxAckTimeoutMs), count("max_attempts").within(1),
       kTopicParameter, kMatchParameter, optional("after", Type::any)},
      &QueueApi::join);
  add("spillway.queue.leave", Scope::own_session, {stream, any_queue}, &QueueApi::leave);
  add("spillway.queue.delete", Scope::realm, {stream, queue}, &QueueApi::remove);
  context.add_reading_procedure({"spillway.queue.stats",
                                 Scope::realm,
                                 {stream, queue},
                                 std::bind_front(&QueueApi::stats, this)});
  context.add_reading_procedure({"spillway.queue.dead",
                                 Scope::realm,
                                 {stream, queue, count("after"), count("limit")},
                                 std::bind_front(&QueueApi::dead, this)});
  add("spillway.queue.requeue", Scope::realm, {stream, queue, sequence}, &QueueApi::settle_dead,
      true);
  add("spillway.queue.discard", Scope::realm, {stream, queue, sequence}, &QueueApi::settle_dead,
      false);
  add_delivery_api(context, shared_.deliveries);
  context.realm.procedures().add_topic(kOnMessage, Scope::own_session);
  context.realm.add_observer(*this);
}

void QueueApi::on_rewind(const std::string& stream, Sequence kept) {
  for (const auto& [name, queue] : queues_) {
    if (name.stream == stream) queue->rewind(kept);
  }
}

void QueueApi::on_deletion(const QueueName& name) {
  if (const auto entry = queues_.extract(name)) entry.mapped()->notify_deleted();
}

// NOLINTNEXTLINE(readability-make-member-function-const): it changes the queue.
void QueueApi::on_more(const QueueName& name) {
  if (Queue* queue = find(name)) queue->wake();
}

void QueueApi::join(const ProcedureCall& call) {
  const StreamSettings* stream = context_.stream_in(call);
  if (stream == nullptr) return;
  const auto after = queue_start_in(call);
  const auto events = after ? selection_in(call, *stream) : std::nullopt;
  if (!after || !events) return;
  const QueueName name{stream->name, call.get<std::string>("queue")};
  Joining joining{{call.caller.id, name.stream, name.queue},
                  call.reply,
                  call.get("max_in_flight", kDefaultInFlight),
                  events->filter,
                  !call.has("topic"),
                  call.caller.rights};
  if (!check_join(call, *stream, *after, joining) ||
      !context_.check_subscribed(call.caller, call.reply, kOnMessage)) {
    return;
  }

  QueueSettings requested{.filter = joining.filter, .after = *after};
  requested.ack_timeout = Milliseconds{call.get("ack_timeout_ms", requested.ack_timeout.count())};
  requested.max_attempts = call.get("max_attempts", requested.max_attempts);
  context_.store.open_queue(name, requested,
                            [this, joining, turn = order_.reserve(joining.key)](
                                const Expected<std::optional<QueueSettings>>& opened) {
                              turn([this, joining, opened] { admit(joining, opened); });
                            });
}

bool QueueApi::check_join(const ProcedureCall& call, const StreamSettings& stream, Sequence after,
                          Joining& joining) {
  const Access access = Access::of_caller(call);
  if (!enforce(call, access.to_name_queue(stream, joining.key.name))) return false;
  // A caller who names no topic and may not read the whole stream can still join a queue that
  // exists. Anyone else is checked against such a queue's filter when the store has opened it.
  const realm::Decision to_create = access.to_read({stream, joining.filter});
  const bool must_exist = joining.takes_any_filter && std::holds_alternative<WampError>(to_create);
  if (!must_exist && !enforce(call, to_create)) return false;
  if (!must_exist && (after == 0 || after == store::kNow)) return true;

  const auto found = access_.check(call, stream);
  if (!found) return false;
  if (found->exists) {
    if (joining.takes_any_filter) joining.filter = found->filter;
    return true;
  }
  if (!enforce(call, to_create)) return false;
  if (after > found->retained.last) {
    refuse_behind(call.reply, stream.name, after, found->retained.last);
    return false;
  }
  joining.after = after;
  return true;
}

void QueueApi::admit(const Joining& joining, const Expected<std::optional<QueueSettings>>& opened) {
  const Reply& reply = joining.reply;
  if (!opened) return reply.refuse(context_.report(opened.error()));
  if (!*opened) {
    return reply.refuse({realm::error::kLimitExceeded,
                         fmt::format("a stream may have {} queues", store::kMaxQueues)});
  }
  const QueueSettings& fixed = **opened;
  const QueueName name{joining.key.stream, joining.key.name};
  Session* session = context_.realm.find(joining.key.session);
  if (session == nullptr || !context_.check_subscribed(*session, reply, kOnMessage)) return;
  if (session->rights != joining.rights || fixed.filter != joining.filter) {
    const Selection events{context_.streams().at(name.stream), fixed.filter};
    if (Access::of_session(context_.realm, *session).refusal_to_join(events, name.queue)) {
      return reply.refuse(
          {realm::error::kNotAuthorized,
           "this session has no right to the topics of queue " + quote(name.queue)});
    }
    if (fixed.filter != joining.filter && !joining.takes_any_filter) {
      return reply.refuse(other_filter(name.queue, fixed.filter));
    }
  }

  // Another node has deleted the queue and made it anew.
  if (const Queue* old = find(name); old != nullptr && old->filter() != fixed.filter) {
    on_deletion(name);
  }
  auto& queue = queues_[name];
  if (!queue) queue = std::make_shared<Queue>(context_, shared_, name, fixed);
  Value settings{{"max_in_flight", joining.max_in_flight},
                 {"ack_timeout_ms", fixed.ack_timeout.count()},
                 {"max_attempts", fixed.max_attempts}};
  add_filter_fields(fixed.filter, settings);
  reply.result(std::move(settings));
  if (joining.after && *joining.after < fixed.after) {
    const auto dropped = fixed.filter ? std::nullopt : std::optional(fixed.after - *joining.after);
    context_.send_gap_notice(*session,
                             {name.stream, name.queue, "retention", dropped, *joining.after + 1});
  }
  queue->suspend(deletions_.contains(name));
  queue->join(*session, joining.max_in_flight);
}

void QueueApi::leave(const ProcedureCall& call) {
  const ReaderKey key{call.caller.id, call.get<std::string>("stream"),
                      call.get<std::string>("queue")};
  order_.run(key, [this, key, reply = call.reply] {
    Queue* queue = find({key.stream, key.name});
    const Session* session = context_.realm.find(key.session);
    reply.result(queue != nullptr && session != nullptr && queue->leave(*session, Kind::release));
  });
}

void QueueApi::remove(const ProcedureCall& call) {
  const auto name = permitted_queue(call, false, QueueAccess::Use::deletion);
  if (!name) return;
  ++deletions_[*name];
  if (Queue* queue = find(*name)) queue->suspend(true);
  const auto on_deleted = [this, name = *name, reply = call.reply](const Expected<bool>& result) {
    if (--deletions_[name] == 0) deletions_.erase(name);
    if (!result) {
      if (Queue* queue = find(name)) queue->suspend(deletions_.contains(name));
      return reply.refuse(context_.report(result.error()));
    }
    on_deletion(name);
    reply.result(*result);
  };
  context_.store.delete_queue(*name, context_.as_call<bool>(call.caller.id, on_deleted));
}

void QueueApi::stats(const ProcedureCall& call) {
  const auto name = permitted_queue(call);
  if (!name) return;
  const auto send = [this, name = *name,
                     reply = call.reply](const std::optional<QueueStats>& stats) {
    if (!stats) return reply.refuse(no_such_queue(name));
    const Queue* queue = find(name);
    // The store has leased these, but no member has them yet.
    const auto kept =
        std::min<std::uint64_t>(stats->leased, queue != nullptr ? queue->undelivered() : 0);
    reply.result({{"pending", stats->pending + kept},
                  {"in_flight", stats->leased - kept},
                  {"dead", stats->dead}});
  };
  context_.store.stats(
      *name, context_.on_read<std::optional<QueueStats>>(call.caller.id, call.reply, send));
}

void QueueApi::dead(const ProcedureCall& call) {
  if (const auto name = permitted_queue(call)) {
    send_dead(context_, *name, call.get<Sequence>("after", 0), limit_in(call), call.caller.id,
              call.reply);
  }
}

void QueueApi::settle_dead(bool requeue, const ProcedureCall& call) {
  const auto name = permitted_queue(call, false);
  if (!name) return;
  context_.store.settle_dead(
      *name, call.get<Sequence>("sequence"), requeue,
      context_.on_call<bool>(call.caller.id, call.reply,
                             [this, name = *name, reply = call.reply](bool was_dead) {
                               reply.result(was_dead);
                               if (Queue* queue = find(name)) queue->wake();
                             }));
}

std::optional<QueueName> QueueApi::permitted_queue(const ProcedureCall& call,
                                                   const Value& if_absent, QueueAccess::Use use) {
  const StreamSettings* stream = context_.stream_in(call);
  if (stream == nullptr) return std::nullopt;
  QueueName name{stream->name, call.get<std::string>("queue")};
  if (!call.caller.rights) {
    if (!enforce(call, Access::of_caller(call).to_read({*stream}))) return std::nullopt;
    return name;
  }
  const auto found = access_.check(call, *stream, use);
  if (!found) return std::nullopt;
  if (found->exists) return name;
  if_absent.is_null() ? call.reply.refuse(no_such_queue(name)) : call.reply.result(if_absent);
  return std::nullopt;
}

const Filter* QueueApi::known_filter(const QueueName& name) const {
  const Queue* queue = find(name);
  return queue != nullptr && !deletions_.contains(name) ? &queue->filter() : nullptr;
}

Queue* QueueApi::find(const QueueName& name) const {
  const auto found = queues_.find(name);
  return found != queues_.end() ? found->second.get() : nullptr;
}

void QueueApi::on_unsubscribe(Session& session, const realm::Subscription& subscription) {
  if (!subscription.is_exactly(kOnMessage)) return;
  // A lost session is a failed attempt, so that an event that crashes every worker ends up dead.
  const Kind how = session.state == Session::State::closed ? Kind::retry : Kind::release;
  for (const auto& [name, queue] : queues_) queue->leave(session, how);
}

void QueueApi::on_rights_changed(Session& session, const realm::IsLost& is_lost) {
  if (!context_.realm.broker().is_subscribed(session, kOnMessage)) return;
  const Access access = Access::after_change(session, is_lost);
  for (const auto& [name, queue] : queues_) {
    if (!queue->has_member(session)) continue;
    if (access.refusal_to_join({context_.streams().at(name.stream), queue->filter()}, name.queue)) {
      queue->leave(session, Kind::release);
      context_.realm.broker().notify_revoked(session,
                                             {{"stream", name.stream}, {"queue", name.queue}});
    }
  }
}

void QueueApi::on_recovered(Session& session, std::uint64_t /*dropped*/) {
  if (!context_.realm.broker().is_subscribed(session, kOnMessage)) return;
  for (const auto& [name, queue] : queues_) queue->pump();
}

}  // namespace spillway::streams
