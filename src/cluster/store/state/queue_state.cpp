#include "cluster/store/state/queue_state.hpp"

namespace spillway::cluster::jetstore {

bool QueueState::rebuild() {
  for (const auto& [sequence, item] : items_) {
    if (item.stage > Stage::dead) return false;
    index(sequence, item);
  }
  return true;
}

std::vector<Grant> QueueState::dead(Sequence after, std::size_t count) const {
  std::vector<Grant> found;
  for (auto next = dead_.upper_bound(after); next != dead_.end() && found.size() < count; ++next) {
    found.push_back({*next, items_.at(*next).attempts});
  }
  return found;
}

void QueueState::catch_up(SequenceRange retained) {
  if (settings_.filter) retained.first = std::min(retained.first, cursor_ + 1);
  QueueRules::catch_up(retained);
}

Granted QueueState::fetch(MemberId member, FetchId fetch, std::size_t count, Time now,
                          SequenceRange retained, Time::duration skew, const Selection& selection) {
  // Another node's fetch may have moved the cursor into the selection, or a rewind before it.
  const bool uses_selection = settings_.filter && selection.searched.first <= cursor_ + 1 &&
                              selection.searched.last > cursor_;
  if (const Sequence gone = retained.first - 1; uses_selection && gone > cursor_) {
    missed_ += std::min(selection.expired, gone - cursor_);
    cursor_ = gone;
  }
  catch_up(retained);
  // Far more than a node asks for. A damaged count must not decide an allocation.
  constexpr std::size_t kMaxGrants = 10'000;
  count = std::min(count, kMaxGrants);
  if (settings_.filter) retained.last = std::min(retained.last, cursor_);
  Granted granted{available(count, retained, now, skew)};
  if (member != MemberId{}) granted.missed = take_missed();
  if (uses_selection) grant_selected(selection, count, granted.grants);
  if (granted.missed > 0) last_reported_ = {fetch, granted.missed};
  for (const Grant& grant : granted.grants) insert(grant.sequence, {lease(grant), member, fetch});
  return granted;
}

void QueueState::grant_selected(const Selection& selection, std::size_t count,
                                std::vector<Grant>& grants) {
  for (const Sequence sequence : selection.matches) {
    if (sequence <= cursor_) continue;
    cursor_ = sequence - 1;
    if (grants.size() >= count) return;
    grants.push_back({++cursor_, 1});
  }
  cursor_ = std::max(cursor_, selection.searched.last);
}

void QueueState::undo(FetchId fetch) {
  if (last_reported_.first == fetch) missed_ += std::exchange(last_reported_, {}).second;
  for (auto next = items_.begin(); next != items_.end();) {
    const auto& [sequence, item] = *next++;
    if (item.fetch == fetch) settle({sequence, Settlement::Kind::unsent});
  }
}

void QueueState::settle_as(MemberId member, const Settlement& settlement, bool may_finish_any,
                           Time::duration skew) {
  if (may_finish_any && settlement.kind == Settlement::Kind::finish)
    return erase(settlement.sequence);
  const auto found = items_.find(settlement.sequence);
  if (found != items_.end() && found->second.holder == member) settle(settlement, skew);
}

void QueueState::release(MemberId member) {
  for (auto next = items_.begin(); holders_.contains(member);) {
    const auto& [sequence, item] = *next++;
    if (item.holder == member) settle({sequence, Settlement::Kind::release});
  }
}

void QueueState::rewind(Sequence kept) {
  cursor_ = std::min(cursor_, kept);
  while (!items_.empty() && items_.rbegin()->first > kept) erase(items_.rbegin()->first);
}

std::optional<QueueState::Item> QueueState::get(Sequence sequence) const {
  const auto found = items_.find(sequence);
  return found != items_.end() ? std::optional<Item>(found->second) : std::nullopt;
}

void QueueState::erase(Sequence sequence) {
  const auto found = items_.find(sequence);
  if (found == items_.end()) return;
  const Record& item = found->second;
  digest_ -= item.digest(sequence);
  waiting_.erase({item.due, sequence});
  dead_.erase(sequence);
  if (item.stage == Stage::leased && --holders_[item.holder] == 0) holders_.erase(item.holder);
  items_.erase(found);
}

std::uint64_t QueueState::erase_unleased_through(Sequence last) {
  const std::size_t before = items_.size();
  for (auto next = items_.begin(); next != items_.end() && next->first <= last;) {
    const auto& [sequence, item] = *next++;
    if (item.stage != Stage::leased) erase(sequence);
  }
  return before - items_.size();
}

std::uint64_t QueueState::count_at(Stage stage) const {
  if (stage == Stage::leased) return items_.size() - waiting_.size() - dead_.size();
  return stage == Stage::waiting ? waiting_.size() : dead_.size();
}

std::vector<Grant> QueueState::waiting(Time until, std::size_t count) const {
  std::vector<Grant> found;
  for (const auto& [due, sequence] : waiting_) {
    if (due > until || found.size() == count) break;
    found.push_back({sequence, items_.at(sequence).attempts});
  }
  return found;
}

std::optional<Time> QueueState::first_due() const {
  return waiting_.empty() ? std::nullopt : std::optional(waiting_.begin()->first);
}

void QueueState::insert(Sequence sequence, Record item) {
  item.due = storable(item.due);
  erase(sequence);
  items_.emplace(sequence, item);
  index(sequence, item);
}

void QueueState::index(Sequence sequence, const Record& item) {
  digest_ += item.digest(sequence);
  if (item.stage == Stage::waiting) waiting_.emplace(item.due, sequence);
  if (item.stage == Stage::leased) ++holders_[item.holder];
  if (item.stage == Stage::dead) dead_.insert(sequence);
}

}  // namespace spillway::cluster::jetstore
