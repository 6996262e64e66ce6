#include "meta/streams/schedule_api.hpp"

#include "meta/streams/arguments.hpp"
#include "wamp/random_id.hpp"

namespace spillway::meta::streams {
namespace {

using store::streams::Schedule;
using store::streams::Scheduled;
using store::streams::ScheduleName;

constexpr std::uint64_t kLatestMs = 253'402'300'799'999;  // the end of the year 9999

}  // namespace

ScheduleApi::ScheduleApi(Context& context) : context_(context), firing_(context) {
  const auto key = optional("key", Type::text);
  context.add_procedure({"spillway.schedule.publish",
                         Scope::realm,
                         {required("topic", Type::text), optional("args", Type::list),
                          optional("kwargs", Type::dictionary), optional("delay_ms", Type::count),
                          optional("at_ms", Type::count), key},
                         std::bind_front(&ScheduleApi::publish, this)});
  context.add_procedure({"spillway.schedule.cancel",
                         Scope::realm,
                         {optional("id", Type::count), key},
                         std::bind_front(&ScheduleApi::cancel, this)});
  context.add_reading_procedure({"spillway.schedule.list",
                                 Scope::realm,
                                 {optional("limit", Type::count)},
                                 std::bind_front(&ScheduleApi::list, this)});
  if (context.store.in_use()) firing_.expect(Time{});
}

void ScheduleApi::publish(const ProcedureCall& call) {
  if (!check_not_both(call, "delay_ms", "at_ms") ||
      !check_range(call, "delay_ms", 0, kLongestDelayMs) ||
      !check_range(call, "at_ms", 0, kLatestMs) || !check_length(call, "key", kLongestKey)) {
    return;
  }
  const bool is_delay = call.has("delay_ms");
  if (!is_delay && !call.has("at_ms")) {
    return call.reply.refuse({realm::error::kInvalidArgument, "give delay_ms or at_ms"});
  }
  const auto topic = call.get<std::string>("topic");
  if (!call.permits(Action::publish, topic)) return;
  auto payload = payload_in(call);
  if (!payload) return;

  const Milliseconds offset{call.get<std::int64_t>(is_delay ? "delay_ms" : "at_ms")};
  put({.id = wamp::random_id<PublicationId>(),
       .key = given<std::string>(call, "key"),
       .due = (is_delay ? context_.now() : Time{}) + offset,
       .is_delay = is_delay,
       .topic = topic,
       .payload = std::move(*payload)},
      call.caller.rights && call.has("key") ? std::optional(topic) : std::nullopt, call.caller.id,
      call.reply);
  context_.pace(call.caller);
}

void ScheduleApi::put(Schedule schedule, std::optional<std::string> only_over, SessionId caller,
                      Reply reply) {
  auto then = [this, caller, reply, due = schedule.due,
               copy = only_over ? schedule : Schedule{}](const Scheduled& scheduled) {
    if (!scheduled.other_topic) {
      reply.result(scheduled.id);
      firing_.expect(due);
    } else if (check_may_change(caller, reply, *scheduled.other_topic)) {
      put(copy, scheduled.other_topic, caller, reply);
    }
  };
  context_.store.put_schedule(std::move(schedule), std::move(only_over), context_.now(),
                              context_.answering<Scheduled>(reply, std::move(then)));
}

void ScheduleApi::cancel(const ProcedureCall& call) {
  if (!check_not_both(call, "id", "key") || !check_length(call, "key", kLongestKey)) return;
  const ScheduleName name{given<PublicationId>(call, "id"), given<std::string>(call, "key")};
  if (!name.id && !name.key)
    return call.reply.refuse({realm::error::kInvalidArgument, "give id or key"});

  const Reply reply = call.reply;
  const auto remove = [this, reply](const ScheduleName& exactly) {
    context_.store.cancel_schedule(
        exactly,
        context_.answering<bool>(reply, [reply](bool was_pending) { reply.result(was_pending); }));
  };
  if (!call.caller.rights) return remove(name);
  const auto check = [this, reply, remove,
                      caller = call.caller.id](const std::optional<Schedule>& found) {
    if (!found) return reply.result(false);
    if (check_may_change(caller, reply, found->topic))
      remove({.id = found->id, .revision = found->revision});
  };
  context_.store.find_schedule(name, context_.answering<std::optional<Schedule>>(reply, check));
}

void ScheduleApi::list(const ProcedureCall& call) {
  const std::size_t limit = limit_in(call);
  const auto send = [this, limit, caller = call.caller.id,
                     reply = call.reply](const std::vector<Schedule>& schedules) {
    const Session* session = context_.realm.find(caller);
    if (session == nullptr) return;
    Value list = Value::array();
    for (const Schedule& schedule : schedules) {
      if (list.size() == limit) break;
      if (!session->may(Action::publish, schedule.topic)) continue;
      list.push_back({{"id", schedule.id},
                      {"topic", schedule.topic},
                      {"at_ms", milliseconds_of(schedule.due)},
                      {"key", schedule.key ? Value(*schedule.key) : Value()}});
    }
    reply.result(std::move(list));
  };
  context_.store.list_schedules(call.caller.rights ? kLargestLimit : limit,
                                context_.answering<std::vector<Schedule>>(call.reply, send));
}

bool ScheduleApi::check_may_change(SessionId caller, const Reply& reply,
                                   const std::string& topic) const {
  const Session* session = context_.realm.find(caller);
  if (session != nullptr && session->may(Action::publish, topic)) return true;
  reply.refuse({realm::error::kNotAuthorized,
                "that schedule is for a topic that this session may not publish to"});
  return false;
}

}  // namespace spillway::meta::streams
