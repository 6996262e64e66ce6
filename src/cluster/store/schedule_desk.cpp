#include "cluster/store/schedule_desk.hpp"

namespace spillway::cluster::jetstore {

void ScheduleDesk::put(Schedule schedule, std::optional<std::string> only_over, Time now,
                       Answer<Scheduled> answer) {
  const std::size_t bytes = schedule.topic.size() + store::streams::size_of(schedule.payload);
  Entry request = entry::PutSchedule{std::move(schedule), std::move(only_over), now};
  hub_.in_turn(
      nullptr, std::move(answer), bytes, [this, request = std::move(request)](auto reply, Span) {
        hub_.decide(request, reply,
                    [](const Verdict& verdict) { return std::get<Expected<Scheduled>>(verdict); });
      });
}

void ScheduleDesk::find(const ScheduleName& name, Answer<std::optional<Schedule>> answer) {
  hub_.in_turn(nullptr, std::move(answer), 0, [=, this](auto reply, Span) {
    hub_.decide(entry::Barrier{}, reply,
                [=, this](const Verdict&) { return hub_.state().schedules.find(name); });
  });
}

void ScheduleDesk::list(std::size_t count, Answer<std::vector<Schedule>> answer) {
  hub_.in_turn(nullptr, std::move(answer), 0, [=, this](auto reply, Span) {
    hub_.decide(entry::Barrier{}, reply,
                [=, this](const Verdict&) { return hub_.state().schedules.earliest(count); });
  });
}

void ScheduleDesk::cancel(const ScheduleName& name, Answer<bool> answer) {
  hub_.in_turn(nullptr, std::move(answer), 0, [=, this](auto reply, Span) {
    hub_.decide(entry::CancelSchedule{name}, reply, truth_of);
  });
}

void ScheduleDesk::take_due(std::vector<PublicationId> fired, Portion most, Time now,
                            const Answer<DueSchedules>& answer) {
  // From the latest state: what was taken may have gone to another node while the answer waited.
  const auto tell = [this, most, answer](std::monostate) {
    told_ = next();
    if (!hub_.ledger.is_current()) return answer(DueSchedules{});
    answer(DueSchedules{hub_.state().schedules.taken_by(hub_.standing.self(), most), told_});
  };
  hub_.in_turn(nullptr, or_fail<std::monostate>(answer, tell), 0,
               [this, fired = std::move(fired), most, now](const Done& reply, Span) {
                 const bool may_take = hub_.term() != 0 && most.count > 0;
                 const bool is_due = next().value_or(Time::max()) <= now;
                 if (fired.empty() && (!may_take || (!is_due && hub_.ledger.is_settled()))) {
                   return reply(kDone);
                 }
                 hub_.decide(entry::TakeDue{hub_.standing.self(), hub_.term(), fired, most, now},
                             reply, nothing_of);
               });
}

void ScheduleDesk::shift(Time::duration jump, Done done) {
  hub_.in_turn(nullptr, std::move(done), 0, [=, this](const Done& reply, Span) {
    if (hub_.term() == 0) return reply(kDone);
    hub_.decide(entry::Shift{hub_.term(), jump}, reply, nothing_of);
  });
}

void ScheduleDesk::tell_news() {
  const auto due = next();
  if (!due || *due >= told_.value_or(Time::max())) return;
  told_ = due;
  if (hub_.news.schedule_expected) hub_.news.schedule_expected(*due);
}

std::optional<Time> ScheduleDesk::next() const {
  if (!hub_.ledger.is_current()) return std::nullopt;
  if (hub_.state().schedules.holders().contains(hub_.standing.self())) return Time{};
  return hub_.term() != 0 ? hub_.state().schedules.next() : std::nullopt;
}

}  // namespace spillway::cluster::jetstore
