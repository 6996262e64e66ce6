#include <algorithm>
#include <spillway/schedules.hpp>

#include "client/streams/procedures.hpp"
#include "wamp/messages/options.hpp"

namespace spillway {
namespace {

// `when` names the keyword that takes `time`.
std::uint64_t schedule_event(const std::weak_ptr<Client::Impl>& session, const char* when,
                             std::chrono::milliseconds time, const Value& event,
                             const ScheduleOptions& options) {
  Value keywords{{when, std::max<std::int64_t>(time.count(), 0)}};
  if (!options.key.empty()) keywords["key"] = options.key;
  return client::call_for_value(session, "spillway.schedule.publish", event, keywords)
      .get<std::uint64_t>();
}

bool cancel_schedule(const std::weak_ptr<Client::Impl>& session, const Value& which) {
  return client::call_for_value(session, "spillway.schedule.cancel", {}, which).get<bool>();
}

}  // namespace

Schedules::Schedules(Client& client) : session_(client::session_of(client)) {}

std::uint64_t Schedules::publish_after(std::chrono::milliseconds delay, std::string_view topic,
                                       const Value& args, const Value& kwargs,
                                       const ScheduleOptions& options) const {
  return schedule_event(session_, "delay_ms", delay, client::event_arguments(topic, args, kwargs),
                        options);
}

std::uint64_t Schedules::publish_at(std::chrono::system_clock::time_point time,
                                    std::string_view topic, const Value& args, const Value& kwargs,
                                    const ScheduleOptions& options) const {
  return schedule_event(session_, "at_ms",
                        std::chrono::ceil<std::chrono::milliseconds>(time.time_since_epoch()),
                        client::event_arguments(topic, args, kwargs), options);
}

bool Schedules::cancel(std::uint64_t id) const { return cancel_schedule(session_, {{"id", id}}); }

bool Schedules::cancel(std::string_view key) const {
  return cancel_schedule(session_, {{"key", key}});
}

std::vector<ScheduledEvent> Schedules::list(std::size_t limit) const {
  std::vector<ScheduledEvent> all;
  for (const Value& entry :
       client::call_for_value(session_, "spillway.schedule.list", Value(limit))) {
    const std::chrono::milliseconds time{entry.at("at_ms").get<std::int64_t>()};
    all.push_back({entry.at("id").get<std::uint64_t>(), entry.at("topic").get<std::string>(),
                   decltype(ScheduledEvent::time){time}, wamp::text_at(entry, "key")});
  }
  return all;
}

}  // namespace spillway
