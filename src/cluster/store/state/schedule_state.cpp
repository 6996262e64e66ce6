#include "cluster/store/state/schedule_state.hpp"

#include "base/log.hpp"

namespace spillway::cluster::jetstore {
namespace {

std::uint64_t digest_of(const Schedule& schedule, MemberId holder) {
  return hash_of(schedule.id, schedule.revision, schedule.due.time_since_epoch().count(), holder);
}

}  // namespace

bool ScheduleState::rebuild() {
  for (const auto& [id, item] : items_) {
    if (id != item.schedule.id || item.stage > Stage::taken) return false;
    index(item);
  }
  for (const auto& [key, firing] : fired_) fired_by_time_.emplace(firing.second, key);
  return true;
}

std::optional<Time> ScheduleState::next() const {
  return taken_.contains(MemberId{}) ? Time{} : first_due();
}

std::set<MemberId> ScheduleState::holders() const {
  std::set<MemberId> holders;
  for (const auto& [member, order] : taken_) holders.insert(member);
  holders.erase(MemberId{});
  return holders;
}

std::vector<Schedule> ScheduleState::taken_by(MemberId member, BatchLimit limit) const {
  std::vector<Schedule> found;
  const auto schedules = taken_.find(member);
  if (member == MemberId{} || schedules == taken_.end()) return found;
  std::size_t bytes = 0;
  for (const auto& [place, id] : schedules->second) {
    if (found.size() >= limit.count || bytes >= limit.bytes) break;
    found.push_back(items_.at(id).schedule);
    bytes += found.back().payload.size();
  }
  return found;
}

void ScheduleState::shift(std::uint64_t term, Time::duration jump) {
  if (!admits(term)) return;
  term_ = term;
  skew_ = storable(skew_ + jump);
}

void ScheduleState::forget(PublicationId fired) {
  const auto found = items_.find(fired);
  if (found != items_.end() && found->second.stage == Stage::taken) extract(fired);
}

void ScheduleState::take(MemberId member, std::uint64_t term, BatchLimit limit, Time now) {
  if (member == MemberId{} || !admits(term)) return;
  term_ = term;
  forget_old_keys(now);
  if (taken_.contains(member)) return;
  for (std::size_t count = 0, bytes = 0; count < limit.count && bytes < limit.bytes; ++count) {
    if (!taken_.contains(MemberId{}) && !take_earliest(1, now)) return;
    bytes += hand_over(MemberId{}, member).payload.size();
  }
}

void ScheduleState::release(MemberId member) {
  while (member != MemberId{} && taken_.contains(member)) hand_over(member, MemberId{});
}

void ScheduleState::remember_fired(const std::string& key, Time due, PublicationId id, Time now) {
  due = storable(due);
  if (fired_.try_emplace({key, due}, id, now).second)
    fired_by_time_.emplace(now, FiredKey{key, due});
}

std::optional<Schedule> ScheduleState::get(const ScheduleName& name) const {
  const auto keyed = name.key ? keys_.find(*name.key) : keys_.end();
  const auto id = !name.id && keyed != keys_.end() ? keyed->second : name.id;
  const auto found = id ? items_.find(*id) : items_.end();
  if (found == items_.end() || found->second.stage == Stage::taken) return std::nullopt;
  return outline_of(found->first);
}

std::vector<Schedule> ScheduleState::list(Stage stage, Time until, std::size_t count) const {
  std::vector<Schedule> found;
  for (const auto& [place, id] : stage == Stage::fixed ? fixed_ : delayed_) {
    if (place.first > until || found.size() == count) break;
    found.push_back(outline_of(id));
  }
  return found;
}

std::optional<Failure> ScheduleState::add(Schedule schedule, Stage stage, bool replaces) {
  if (!replaces && items_.contains(schedule.id)) return Failure{"another schedule has the same id"};
  const std::uint64_t freed = replaces ? weight_of(items_.at(schedule.id).schedule) : 0;
  if (bytes_ - freed + weight_of(schedule) > kMaxBytes) {
    return Failure{
        fmt::format("in a cluster, a realm's pending schedules may take {} MiB", kMaxBytes >> 20)};
  }
  if (replaces) extract(schedule.id);
  schedule.revision = ++revision_;
  insert({std::move(schedule), stage});
  return std::nullopt;
}

void ScheduleState::mark_taken(const Schedule& schedule) {
  Schedule whole = extract(schedule.id).schedule;
  whole.due = schedule.due;
  whole.key.reset();
  insert({std::move(whole), Stage::taken});
}

std::optional<PublicationId> ScheduleState::fired_since(Time since, const std::string& key,
                                                        Time due) const {
  const auto found = fired_.find({key, due});
  if (found == fired_.end() || found->second.second < since) return std::nullopt;
  return found->second.first;
}

const Schedule& ScheduleState::hand_over(MemberId from, MemberId to) {
  const PublicationId id = taken_.at(from).begin()->second;
  insert({extract(id).schedule, Stage::taken, to});
  return items_.at(id).schedule;
}

Schedule ScheduleState::outline_of(PublicationId id) const {
  const Schedule& whole = items_.at(id).schedule;
  return {id, whole.revision, whole.key, whole.due, whole.is_delay, whole.topic};
}

ScheduleState::DueIndex& ScheduleState::order_of(const Item& item) {
  if (item.stage == Stage::taken) return taken_[item.holder];
  return item.stage == Stage::fixed ? fixed_ : delayed_;
}

void ScheduleState::insert(Item item) {
  item.schedule.due = storable(item.schedule.due);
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
  DueIndex& order = order_of(item);
  order.erase({schedule.due, schedule.revision});
  if (item.stage == Stage::taken && order.empty()) taken_.erase(item.holder);
  if (schedule.key) keys_.erase(*schedule.key);
  bytes_ -= weight_of(schedule);
  digest_ -= digest_of(schedule, item.holder);
  return item;
}

void ScheduleState::forget_old_keys(Time now) {
  while (!fired_by_time_.empty() && fired_by_time_.begin()->first < now - store::kFiredWindow) {
    fired_.erase(fired_by_time_.begin()->second);
    fired_by_time_.erase(fired_by_time_.begin());
  }
}

}  // namespace spillway::cluster::jetstore
