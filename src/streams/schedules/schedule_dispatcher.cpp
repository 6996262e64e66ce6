#include "streams/schedules/schedule_dispatcher.hpp"

#include <algorithm>

namespace spillway::streams {
namespace {

using store::AppendResult;
using store::DueSchedules;
using store::Schedule;

constexpr store::BatchLimit kBatch{512, std::size_t{4} << 20};
constexpr Milliseconds kClockPollInterval{250};

}  // namespace

ScheduleDispatcher::ScheduleDispatcher(Context& context)
    : context_(context),
      timer_(context.realm.timers(), [this] { tick(); }),
      retry_(context.realm.timers(), [this] { take(); }) {}

void ScheduleDispatcher::expect(Time due) {
  next_due_ = std::min(due, next_due_.value_or(due));
  tick();
}

void ScheduleDispatcher::tick() {
  if (busy_ || !next_due_ || context_.stopping) return;
  const Time now = context_.now();
  if (now >= *next_due_ || clock_jumps_ != context_.clock_jumps()) return take();
  context_.start_polling(timer_, *next_due_ - now, kClockPollInterval);
}

void ScheduleDispatcher::take() {
  busy_ = true;
  timer_.cancel();
  const Time now = context_.now();
  clock_jumps_ = context_.clock_jumps();
  context_.store.take_due(fired_, context_.stopping ? store::BatchLimit{} : kBatch, now,
                          [this](const Expected<DueSchedules>& due) {
                            if (due) return fire(*due);
                            context_.report(due.error());
                            retry_.start(kRetryAfter);
                          });
}

void ScheduleDispatcher::fire(const DueSchedules& due) {
  fired_.clear();
  next_due_ = due.next;
  for (const Schedule& schedule : due.schedules) fire(schedule);
  if (unstored_ == 0) finish_batch();
}

void ScheduleDispatcher::fire(const Schedule& schedule) {
  const PublicationId id = schedule.id;
  const StreamSettings* stream = context_.stream_of(schedule.topic);
  realm::Publication publication{id, schedule.topic, schedule.payload.view()};
  if (stream == nullptr) {
    context_.realm.broker().route(publication);
    return fired_.push_back(id);
  }
  publication.stream = stream->name;
  if (routed_.insert(id).second) context_.realm.broker().route(publication);

  ++unstored_;
  // The key prevents a duplicate in the stream if the schedule fires again after a crash.
  context_.append(
      stream->name, {0, id, context_.timestamp(), schedule.topic, schedule.payload},
      {"schedule " + std::to_string(number(id))},
      [this, id, stream](const Expected<AppendResult>& result) {
        if (result) {
          routed_.erase(id);
          fired_.push_back(id);
        } else {
          failed_ = true;
          context_.report(result.error(), {{"stream", stream->name}, {"publication", id}});
        }
        if (--unstored_ == 0) finish_batch();
      });
}

void ScheduleDispatcher::finish_batch() {
  if (std::exchange(failed_, false)) return retry_.start(kRetryAfter);
  if (!fired_.empty()) return take();
  busy_ = false;
  tick();
}

}  // namespace spillway::streams
