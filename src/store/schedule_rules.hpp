// The rules of a realm's schedules, for every back end. A back end derives from this class, and
// only keeps the schedules and the fired keys. The rules read no clock, so they are deterministic.
#pragma once

#include <algorithm>
#include <tuple>

#include "base/expected.hpp"
#include "store/records.hpp"

namespace spillway::store {

inline constexpr std::size_t kScheduleOverhead = 256;

// About how much room a schedule takes. A cluster's limit counts it, so it must not change.
inline std::size_t weight_of(const Schedule& schedule) {
  return kScheduleOverhead + schedule.topic.size() + schedule.payload.size() +
         (schedule.key ? schedule.key->size() : 0);
}

class ScheduleRules {
 public:
  enum class Stage : std::uint8_t { fixed = 0, delayed = 1, taken = 2 };  // stored by number

  virtual ~ScheduleRules() = default;

  // The sum of the wall clock's jumps. A pending delay's stored due time excludes it.
  virtual Time::duration skew() const = 0;

  // These two leave out the payloads.
  std::optional<Schedule> find(const ScheduleName& name) const {
    auto found = get(name);
    if (!found || (name.key && name.key != found->key) ||
        (name.revision && name.revision != found->revision)) {
      return std::nullopt;
    }
    if (found->is_delay) found->due += skew();
    return found;
  }

  std::vector<Schedule> earliest(std::size_t count, Time until = Time::max()) const {
    const auto jumps = skew();
    std::vector<Schedule> found = list(Stage::fixed, until, count);
    for (Schedule& delay :
         list(Stage::delayed, until == Time::max() ? until : until - jumps, count)) {
      delay.due += jumps;
      found.push_back(std::move(delay));
    }
    std::sort(found.begin(), found.end(), [](const Schedule& a, const Schedule& b) {
      return std::tie(a.due, a.revision) < std::tie(b.due, b.revision);
    });
    found.resize(std::min(count, found.size()));
    return found;
  }

  std::optional<Time> first_due() const {
    const auto first = earliest(1);
    return first.empty() ? std::nullopt : std::optional(first.front().due);
  }

  Expected<ScheduleResult> put(Schedule schedule, const std::optional<std::string>& only_if_topic,
                               Time now) {
    if (schedule.key && !schedule.is_delay) {
      const auto id = fired_since(now - kFiredWindow, *schedule.key, schedule.due);
      if (id) return ScheduleResult{*id};
    }
    const auto pending = schedule.key ? get({.key = schedule.key}) : std::nullopt;
    if (pending && only_if_topic && pending->topic != *only_if_topic) {
      return ScheduleResult{pending->id, pending->topic};
    }
    if (pending) schedule.id = pending->id;
    if (schedule.is_delay) schedule.due -= skew();
    const PublicationId id = schedule.id;
    const Stage stage = schedule.is_delay ? Stage::delayed : Stage::fixed;
    if (auto failure = add(std::move(schedule), stage, pending.has_value())) return *failure;
    return ScheduleResult{id};
  }

  bool cancel(const ScheduleName& name) {
    const auto pending = find(name);
    if (pending) erase(pending->id);
    return pending.has_value();
  }

 protected:
  // Takes the earliest schedules that are due. False if there are none.
  bool take_earliest(std::size_t count, Time now) {
    const auto due = earliest(count, now);
    for (const Schedule& schedule : due) {
      mark_taken(schedule);
      if (schedule.key && !schedule.is_delay)
        remember_fired(*schedule.key, schedule.due, schedule.id, now);
    }
    return !due.empty();
  }

  // These two return pending schedules with their stored due times, and without their payloads.
  // get() looks up the id, or else the key. list() sorts by due time and revision.
  virtual std::optional<Schedule> get(const ScheduleName& name) const = 0;
  virtual std::vector<Schedule> list(Stage stage, Time until, std::size_t count) const = 0;
  // Gives it the next revision. With `replaces`, it takes the place of the one with its id.
  virtual std::optional<Failure> add(Schedule schedule, Stage stage, bool replaces) = 0;
  virtual void erase(PublicationId id) = 0;
  // Also stores the given due time, and removes the key.
  virtual void mark_taken(const Schedule& schedule) = 0;
  virtual void remember_fired(const std::string& key, Time due, PublicationId id, Time now) = 0;
  virtual std::optional<PublicationId> fired_since(Time since, const std::string& key,
                                                   Time due) const = 0;
};

}  // namespace spillway::store
