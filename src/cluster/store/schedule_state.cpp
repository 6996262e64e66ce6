#include "cluster/store/schedule_state.hpp"

#include <algorithm>

#include "policy/log.hpp"

namespace spillway::cluster::jetstore {
namespace {

std::uint64_t weight_of(const Schedule& schedule) {
  constexpr std::uint64_t kBookkeeping = 256;
  return kBookkeeping + schedule.topic.size() + store::streams::size_of(schedule.payload) +
         (schedule.key ? schedule.key->size() : 0);
}

std::uint64_t digest_of(const Schedule& schedule, MemberId holder) {
  return mixed(schedule.id, schedule.revision, schedule.due.time_since_epoch().count(), holder);
}

}  // namespace

void ScheduleState::rebuild() {
  for (const auto& [id, item] : items_) index(item);
  for (const auto& [key, firing] : fired_) fired_by_time_.emplace(firing.second, key);
}

std::optional<Schedule> ScheduleState::find(const ScheduleName& name) const {
  std::optional<PublicationId> id = name.id;
  if (name.key) {
    const auto keyed = keys_.find(*name.key);
    if (keyed == keys_.end() || (id && *id != keyed->second)) return std::nullopt;
    id = keyed->second;
  }
  const auto found = id ? items_.find(*id) : items_.end();
  if (found == items_.end() || found->second.stage == Stage::taken) return std::nullopt;
  if (name.revision && *name.revision != found->second.schedule.revision) return std::nullopt;
  return outline_of(found->first);
}

std::vector<Schedule> ScheduleState::earliest(std::size_t count) const {
  std::vector<Schedule> found;
  auto fixed = fixed_.begin();
  auto delayed = delayed_.begin();
  while (found.size() < count && (fixed != fixed_.end() || delayed != delayed_.end())) {
    const bool is_fixed =
        delayed == delayed_.end() ||
        (fixed != fixed_.end() &&
         fixed->first < std::pair(Time{delayed->first.first + skew_}, delayed->first.second));
    found.push_back(outline_of((is_fixed ? fixed : delayed)++->second));
  }
  return found;
}

std::optional<Time> ScheduleState::next() const {
  if (taken_.contains(MemberId{})) return Time{};
  const auto first = earliest(1);
  return first.empty() ? std::nullopt : std::optional(first.front().due);
}

std::set<MemberId> ScheduleState::holders() const {
  std::set<MemberId> holders;
  for (const auto& [member, order] : taken_) holders.insert(member);
  holders.erase(MemberId{});
  return holders;
}

std::vector<Schedule> ScheduleState::taken_by(MemberId member, Portion most) const {
  std::vector<Schedule> found;
  const auto held = taken_.find(member);
  if (member == MemberId{} || held == taken_.end()) return found;
  std::size_t bytes = 0;
  for (const auto& [place, id] : held->second) {
    if (found.size() >= most.count || bytes >= most.bytes) break;
    found.push_back(items_.at(id).schedule);
    bytes += store::streams::size_of(found.back().payload);
  }
  return found;
}

void ScheduleState::shift(std::uint64_t term, Time::duration jump) {
  if (!admits(term)) return;
  term_ = term;
  skew_ += jump;
}

Expected<Scheduled> ScheduleState::put(Schedule schedule,
                                       const std::optional<std::string>& only_over, Time now) {
  forget_old_keys(now);
  if (schedule.key && !schedule.is_delay) {
    const auto fired = fired_.find({*schedule.key, schedule.due});
    if (fired != fired_.end()) return Scheduled{fired->second.first};
  }
  const auto pending = schedule.key ? find({.key = schedule.key}) : std::nullopt;
  if (pending && only_over && pending->topic != *only_over) {
    return Scheduled{pending->id, pending->topic};
  }
  if (!pending && items_.contains(schedule.id)) return Failure{"another schedule has the same id"};
  const std::uint64_t freed = pending ? weight_of(items_.at(pending->id).schedule) : 0;
  if (bytes_ - freed + weight_of(schedule) > kMostBytes) {
    return Failure{
        fmt::format("in a cluster, a realm's pending schedules may take {} MiB", kMostBytes >> 20)};
  }
  if (pending) schedule.id = extract(pending->id).schedule.id;
  schedule.revision = ++revision_;
  if (schedule.is_delay) schedule.due -= skew_;
  const PublicationId id = schedule.id;
  const Stage stage = schedule.is_delay ? Stage::delayed : Stage::fixed;
  insert({std::move(schedule), stage});
  return Scheduled{id};
}

bool ScheduleState::cancel(const ScheduleName& name) {
  const auto pending = find(name);
  if (pending) extract(pending->id);
  return pending.has_value();
}

void ScheduleState::forget(PublicationId fired) {
  const auto found = items_.find(fired);
  if (found != items_.end() && found->second.stage == Stage::taken) extract(fired);
}

void ScheduleState::take(MemberId member, std::uint64_t term, Portion most, Time now) {
  if (member == MemberId{} || !admits(term)) return;
  term_ = term;
  forget_old_keys(now);
  if (taken_.contains(member)) return;
  for (std::size_t count = 0, bytes = 0; count < most.count && bytes < most.bytes; ++count) {
    const auto orphans = taken_.find(MemberId{});
    const bool adopts = orphans != taken_.end();
    if (!adopts && next().value_or(Time::max()) > now) return;
    Item item = extract(adopts ? orphans->second.begin()->second : earliest(1).front().id);
    Schedule& schedule = item.schedule;
    if (item.stage == Stage::delayed) schedule.due += skew_;
    if (item.stage == Stage::fixed && schedule.key)
      remember_fired(*schedule.key, schedule.due, schedule.id, now);
    schedule.key.reset();
    bytes += store::streams::size_of(schedule.payload);
    insert({std::move(schedule), Stage::taken, member});
  }
}

void ScheduleState::release(MemberId member) {
  while (member != MemberId{} && taken_.contains(member)) {
    insert({extract(taken_.at(member).begin()->second).schedule, Stage::taken});
  }
}

void ScheduleState::remember_fired(const std::string& key, Time due, PublicationId id, Time now) {
  if (fired_.try_emplace({key, due}, id, now).second)
    fired_by_time_.emplace(now, FiredKey{key, due});
}

Schedule ScheduleState::outline_of(PublicationId id) const {
  const auto& [schedule, stage, holder] = items_.at(id);
  const Time due = stage == Stage::delayed ? schedule.due + skew_ : schedule.due;
  return {id, schedule.revision, schedule.key, due, schedule.is_delay, schedule.topic};
}

ScheduleState::Order& ScheduleState::order_of(const Item& item) {
  if (item.stage == Stage::taken) return taken_[item.holder];
  return item.stage == Stage::fixed ? fixed_ : delayed_;
}

void ScheduleState::insert(Item item) {
  index(item);
  const PublicationId id = item.schedule.id;
  items_.emplace(id, std::move(item));
}

void ScheduleState::index(const Item& item) {
  const Schedule& schedule = item.schedule;
  order_of(item).emplace(std::pair(schedule.due, schedule.revision), schedule.id);
  if (schedule.key) keys_.emplace(*schedule.key, schedule.id);
  bytes_ += weight_of(schedule);
  digest_ += digest_of(schedule, item.holder);
}

ScheduleState::Item ScheduleState::extract(PublicationId id) {
  Item item = std::move(items_.extract(id).mapped());
  const Schedule& schedule = item.schedule;
  Order& order = order_of(item);
  order.erase({schedule.due, schedule.revision});
  if (item.stage == Stage::taken && order.empty()) taken_.erase(item.holder);
  if (schedule.key) keys_.erase(*schedule.key);
  bytes_ -= weight_of(schedule);
  digest_ -= digest_of(schedule, item.holder);
  return item;
}

void ScheduleState::forget_old_keys(Time now) {
  while (!fired_by_time_.empty() &&
         fired_by_time_.begin()->first < now - store::streams::kFiredWindow) {
    fired_.erase(fired_by_time_.begin()->second);
    fired_by_time_.erase(fired_by_time_.begin());
  }
}

}  // namespace spillway::cluster::jetstore
