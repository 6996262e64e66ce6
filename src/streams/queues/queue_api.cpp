#include "streams/queues/queue_api.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "streams/queues/delivery_api.hpp"
#include "streams/render.hpp"

namespace spillway::streams {
namespace {

using store::Lease;
using store::QueueSettings;
using store::QueueStats;
using Kind = Settlement::Kind;

constexpr std::size_t kMaxQueueNameLength = 255;
constexpr std::size_t kMaxInFlight = 100'000;
constexpr std::uint64_t kMaxAckTimeoutMs = Milliseconds{std::chrono::days{30}}.count();

WampError no_such_queue(const QueueName& name) {
  return {kNoSuchQueue,
          fmt::format("stream {} has no queue {}", quote(name.stream), quote(name.queue))};
}

// Replies with the first dead events after `after` that the reader may see.
void send_dead(Context& context, const QueueName& name, Sequence after, std::size_t limit,
               SessionId id, Reply reply) {
  using Dead = std::optional<std::vector<Lease>>;
  context.store.dead(
      name, after, {limit}, context.on_read<Dead>(id, reply, [=, &context](Dead& dead) {
        const Session* reader = context.realm.find(id);
        if (reader == nullptr) return;
        if (!dead) return reply.refuse(no_such_queue(name));
        const Sequence last = dead->empty() ? 0 : dead->back().event.sequence;
        std::erase_if(*dead, [&](const Lease& one) {
          return !context.visibility.allows(*reader, one.event);
        });
        if (dead->empty() && last != 0) return send_dead(context, name, last, limit, id, reply);

        render_list(
            context, *reader, reply,
            [name, leases = std::move(*dead), next = std::size_t{0}](EventList& list) mutable {
              if (next == leases.size()) return false;
              const auto& [event, attempt] = leases[next++];
              Value fields = fields_of(name.stream, event);
              fields["queue"] = name.queue;
              fields["attempt"] = attempt;
              return list.add(fields, event);
            },
            [reply](Serializer serializer, const std::string& list) {
              reply.result_with({serializer, list_of(serializer, {list})});
            });
      }));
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

  add("spillway.queue.join", Scope::realm,
      {stream, queue, count("max_in_flight").within(1, kMaxInFlight),
       count("ack_timeout_ms").within(1, kMaxAckTimeoutMs), count("max_attempts").within(1)},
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

void QueueApi::on_growth(const std::string& stream) {
  for (auto entry = queues_.lower_bound({stream, ""});
       entry != queues_.end() && entry->first.stream == stream; ++entry) {
    entry->second->wake();
  }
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
  const auto name = permitted_queue(call);
  if (!name || !context_.check_subscribed(call.caller, call.reply, kOnMessage)) return;
  QueueSettings requested;
  requested.ack_timeout = Milliseconds{call.get("ack_timeout_ms", requested.ack_timeout.count())};
  requested.max_attempts = call.get("max_attempts", requested.max_attempts);

  const auto admit = [this, name = *name, id = call.caller.id, reply = call.reply,
                      bound = call.get("max_in_flight", kDefaultInFlight)](
                         const std::optional<QueueSettings>& fixed) {
    if (!fixed) {
      return reply.refuse({realm::error::kLimitExceeded,
                           fmt::format("a stream may have {} queues", store::kMaxQueues)});
    }
    Session* session = context_.realm.find(id);
    if (session == nullptr || !context_.check_subscribed(*session, reply, kOnMessage)) return;
    auto& queue = queues_[name];
    if (!queue) queue = std::make_shared<Queue>(context_, shared_, name, fixed->ack_timeout);
    reply.result({{"max_in_flight", bound},
                  {"ack_timeout_ms", fixed->ack_timeout.count()},
                  {"max_attempts", fixed->max_attempts}});
    queue->suspend(deletions_.contains(name));
    queue->join(*session, bound);
  };
  context_.store.open_queue(*name, requested,
                            context_.on_success<std::optional<QueueSettings>>(call.reply, admit));
}

void QueueApi::leave(const ProcedureCall& call) {
  const QueueName name{call.get<std::string>("stream"), call.get<std::string>("queue")};
  // Wait for any join that is still pending in the store.
  context_.store.after_pending([this, name, id = call.caller.id, reply = call.reply] {
    Queue* queue = find(name);
    const Session* session = context_.realm.find(id);
    reply.result(queue != nullptr && session != nullptr && queue->leave(*session, Kind::release));
  });
}

void QueueApi::remove(const ProcedureCall& call) {
  const auto name = permitted_queue(call);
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
  context_.store.delete_queue(*name, on_deleted);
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
  const auto name = permitted_queue(call);
  if (!name) return;
  context_.store.settle_dead(
      *name, call.get<Sequence>("sequence"), requeue,
      context_.on_success<bool>(call.reply,
                                [this, name = *name, reply = call.reply](bool was_dead) {
                                  reply.result(was_dead);
                                  if (Queue* queue = find(name)) queue->wake();
                                }));
}

std::optional<QueueName> QueueApi::permitted_queue(const ProcedureCall& call) const {
  const StreamSettings* stream = context_.readable_stream(call);
  if (stream == nullptr) return std::nullopt;
  return QueueName{stream->name, call.get<std::string>("queue")};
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
  for (const auto& [name, queue] : queues_) {
    if (context_.has_lost_access(is_lost, "spillway.queue.join", name.stream) &&
        queue->leave(session, Kind::release)) {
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
