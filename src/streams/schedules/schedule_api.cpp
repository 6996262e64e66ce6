#include "streams/schedules/schedule_api.hpp"

#include "base/log.hpp"
#include "streams/render.hpp"
#include "wamp/codec/transcode.hpp"
#include "wamp/messages/random_id.hpp"
#include "wamp/messages/serializer.hpp"

namespace spillway::streams {
namespace {

using store::Schedule;
using store::ScheduleName;
using store::ScheduleResult;

constexpr std::uint64_t kLatestMs = 253'402'300'799'999;  // the end of the year 9999

// The answer to one call of `list`.
struct ScheduleListing {
  // Adds one slice, and replies after the last.
  bool operator()(const Session& reader) {
    const std::size_t end = std::min(schedules.size(), next + kSliceItems);
    for (; next < end && items.size() < limit; ++next) {
      const Schedule& schedule = schedules[next];
      if (!reader.may(Action::publish, schedule.topic)) continue;
      const Value item{{"id", schedule.id},
                       {"topic", schedule.topic},
                       {"at_ms", milliseconds_of(schedule.due)},
                       {"key", schedule.key ? Value(*schedule.key) : Value()}};
      auto bytes = wamp::to_bytes(reader.serializer, item);
      if (!bytes) {
        reply.refuse({realm::error::kUnrepresentable,
                      fmt::format("schedule {} cannot be written in {}", number(schedule.id),
                                  wamp::name_of(reader.serializer))});
        return false;
      }
      items.push_back(std::move(*bytes));
    }
    if (next < schedules.size() && items.size() < limit) return true;
    const Serializer serializer = reader.serializer;
    reply.result_with({serializer, list_of(serializer, {list_of(serializer, items)})});
    return false;
  }

  std::vector<Schedule> schedules;
  std::size_t limit;
  Reply reply;
  std::size_t next = 0;
  std::vector<std::string> items;
};

}  // namespace

ScheduleApi::ScheduleApi(Context& context) : context_(context), dispatcher_(context) {
  const auto key = optional("key", Type::text).within(1, kMaxKeyLength);
  context.add_procedure(
      {"spillway.schedule.publish",
       Scope::realm,
       {required("topic", Type::text), optional("args", Type::args),
        optional("kwargs", Type::kwargs), optional("delay_ms", Type::count).within(0, kMaxDelayMs),
        optional("at_ms", Type::count).within(0, kLatestMs), key},
       std::bind_front(&ScheduleApi::publish, this)});
  context.add_procedure({"spillway.schedule.cancel",
                         Scope::realm,
                         {optional("id", Type::count), key},
                         std::bind_front(&ScheduleApi::cancel, this)});
  context.add_reading_procedure({"spillway.schedule.list",
                                 Scope::realm,
                                 {optional("limit", Type::count)},
                                 std::bind_front(&ScheduleApi::list, this)});
  if (context.store.in_use()) dispatcher_.expect(Time{});
}

void ScheduleApi::publish(const ProcedureCall& call) {
  if (!call.check_not_both("delay_ms", "at_ms")) return;
  const bool is_delay = call.has("delay_ms");
  if (!call.check(is_delay || call.has("at_ms"), "give delay_ms or at_ms")) return;
  const auto topic = call.get<std::string>("topic");
  if (!call.permits(Action::publish, topic)) return;

  const Milliseconds offset{call.get<std::int64_t>(is_delay ? "delay_ms" : "at_ms")};
  put({.id = wamp::random_id<PublicationId>(),
       .key = call.find<std::string>("key"),
       .due = (is_delay ? context_.now() : Time{}) + offset,
       .is_delay = is_delay,
       .topic = topic,
       .payload = wamp::OwnedPayload(call.event)},
      call.caller.rights && call.has("key") ? std::optional(topic) : std::nullopt, call.caller.id,
      call.reply);
  context_.throttle(call.caller);
}

void ScheduleApi::put(Schedule schedule, std::optional<std::string> only_if_topic, SessionId caller,
                      Reply reply) {
  auto then = [this, caller, reply, due = schedule.due,
               copy = only_if_topic ? schedule : Schedule{}](const ScheduleResult& scheduled) {
    if (!scheduled.other_topic) {
      reply.result(scheduled.id);
      dispatcher_.expect(due);
    } else if (check_may_change(caller, reply, *scheduled.other_topic)) {
      put(copy, scheduled.other_topic, caller, reply);
    }
  };
  context_.store.put_schedule(std::move(schedule), std::move(only_if_topic), context_.now(),
                              context_.on_call<ScheduleResult>(caller, reply, std::move(then)));
}

void ScheduleApi::cancel(const ProcedureCall& call) {
  if (!call.check_not_both("id", "key")) return;
  const ScheduleName name{call.find<PublicationId>("id"), call.find<std::string>("key")};
  if (!call.check(name.id || name.key, "give id or key")) return;

  const Reply reply = call.reply;
  const SessionId caller = call.caller.id;
  const auto remove = [this, caller, reply](const ScheduleName& exactly) {
    context_.store.cancel_schedule(
        exactly, context_.on_call<bool>(caller, reply,
                                        [reply](bool was_pending) { reply.result(was_pending); }));
  };
  if (!call.caller.rights) return remove(name);
  const auto check = [this, reply, remove, caller](const std::optional<Schedule>& found) {
    if (!found) return reply.result(false);
    if (check_may_change(caller, reply, found->topic))
      remove({.id = found->id, .revision = found->revision});
  };
  context_.store.find_schedule(name,
                               context_.on_call<std::optional<Schedule>>(caller, reply, check));
}

void ScheduleApi::list(const ProcedureCall& call) {
  const std::size_t limit = limit_in(call);
  const auto send = [this, limit, caller = call.caller.id,
                     reply = call.reply](std::vector<Schedule>& schedules) {
    context_.run_in_slices(caller, ScheduleListing{std::move(schedules), limit, reply});
  };
  context_.store.list_schedules(
      call.caller.rights ? kMaxLimit : limit,
      context_.on_read<std::vector<Schedule>>(call.caller.id, call.reply, send));
}

bool ScheduleApi::check_may_change(SessionId caller, const Reply& reply,
                                   const std::string& topic) const {
  const Session* session = context_.realm.find(caller);
  if (session != nullptr && session->may(Action::publish, topic)) return true;
  reply.refuse({realm::error::kNotAuthorized,
                "that schedule is for a topic that this session may not publish to"});
  return false;
}

}  // namespace spillway::streams
