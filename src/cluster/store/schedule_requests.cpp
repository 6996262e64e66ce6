#include "cluster/store/schedule_requests.hpp"

namespace spillway::cluster::jetstore {

void ScheduleRequests::put(Schedule schedule, std::optional<std::string> only_if_topic, Time now,
                           Callback<ScheduleResult> callback) {
  const std::size_t bytes = store::weight_of(schedule);
  StoreEntry request = entry::PutSchedule{std::move(schedule), std::move(only_if_topic), now};
  // A schedule that the state rejects is not a storage failure.
  Callback<ApplyResult> respond =
      [this, callback = std::move(callback)](const Expected<ApplyResult>& result) {
        core_.storing_failed = !result;
        if (!result) return callback(result.error());
        callback(std::get<Expected<ScheduleResult>>(*result));
      };
  core_.run_in_order_with_space(
      lane_of_schedules(), std::move(respond), bytes,
      [this, request = std::move(request)](const Callback<ApplyResult>& reply, SequenceRange) {
        core_.state_machine.propose(request, reply);
      });
}

void ScheduleRequests::find(const ScheduleName& name, Callback<std::optional<Schedule>> callback) {
  core_.commit_in_order(
      lane_of_schedules(), entry::Barrier{}, std::move(callback),
      [=, this](const ApplyResult&) { return core_.state().schedules.find(name); });
}

void ScheduleRequests::list(std::size_t count, Callback<std::vector<Schedule>> callback) {
  core_.commit_in_order(
      lane_of_schedules(), entry::Barrier{}, std::move(callback),
      [=, this](const ApplyResult&) { return core_.state().schedules.earliest(count); });
}

void ScheduleRequests::cancel(const ScheduleName& name, Callback<bool> callback) {
  core_.commit_in_order(lane_of_schedules(), entry::CancelSchedule{name}, std::move(callback),
                        as_bool);
}

void ScheduleRequests::take_due(std::vector<PublicationId> fired, BatchLimit limit, Time now,
                                const Callback<DueSchedules>& callback) {
  // Uses the latest state, since the schedules may have moved to another node while this waited.
  const auto respond = [this, limit, callback] {
    reported_ = next();
    if (!core_.state_machine.is_current()) return callback(DueSchedules{});
    callback(
        DueSchedules{core_.state().schedules.taken_by(core_.membership.self(), limit), reported_});
  };
  core_.run_in_order(
      lane_of_schedules(), nullptr, or_fail(callback, respond), 0,
      [this, fired = std::move(fired), limit, now](const Done& reply, SequenceRange) {
        const bool may_take = core_.term() != 0 && limit.count > 0;
        const bool is_due = next().value_or(Time::max()) <= now;
        if (fired.empty() && (!may_take || (!is_due && core_.state_machine.is_settled()))) {
          return reply(kDone);
        }
        core_.commit(entry::TakeDue{core_.membership.self(), core_.term(), fired, limit, now},
                     reply, as_done);
      });
}

void ScheduleRequests::shift(Time::duration jump, Done done) {
  core_.run_in_order(lane_of_schedules(), nullptr, std::move(done), 0,
                     [=, this](const Done& reply, SequenceRange) {
                       if (core_.term() == 0) return reply(kDone);
                       core_.commit(entry::Shift{core_.term(), jump}, reply, as_done);
                     });
}

void ScheduleRequests::notify_observer() {
  const auto due = next();
  if (!due || *due >= reported_.value_or(Time::max())) return;
  reported_ = due;
  if (core_.observer.schedule_expected) core_.observer.schedule_expected(*due);
}

std::optional<Time> ScheduleRequests::next() const {
  if (!core_.state_machine.is_current()) return std::nullopt;
  if (core_.state().schedules.holders().contains(core_.membership.self())) return Time{};
  return core_.term() != 0 ? core_.state().schedules.next() : std::nullopt;
}

}  // namespace spillway::cluster::jetstore
