#include "cluster/store/queue_state.hpp"

#include <algorithm>
#include <utility>

namespace spillway::cluster::jetstore {
namespace {

std::uint64_t digest_of(Sequence sequence, const QueueState::Item& item) {
  return mixed(sequence, item.stage, item.attempts, item.due.time_since_epoch().count(),
               item.holder);
}

}  // namespace

void QueueState::rebuild() {
  for (const auto& [sequence, item] : items_) index(sequence, item);
}

std::optional<Time> QueueState::next(Span held) const {
  if (cursor_ < held.last || missed_ > 0) return Time{};
  if (waiting_.empty()) return std::nullopt;
  return waiting_.begin()->first;
}

QueueStats QueueState::stats(Span held) const {
  return {held.last - std::min(held.last, cursor_) + waiting_.size(),
          items_.size() - waiting_.size() - dead_.size(), dead_.size()};
}

std::vector<Grant> QueueState::dead(Sequence after, std::size_t count) const {
  std::vector<Grant> found;
  for (auto next = dead_.upper_bound(after); next != dead_.end() && found.size() < count; ++next) {
    found.push_back({*next, items_.at(*next).attempts});
  }
  return found;
}

void QueueState::catch_up(Span held) {
  const Sequence gone = held.first - 1;
  missed_ += gone - std::min(gone, cursor_);
  cursor_ = std::max(cursor_, gone);
  for (auto next = items_.begin(); next != items_.end() && next->first <= gone;) {
    const auto& [sequence, item] = *next++;
    // A leased event is in a member's hands, and may yet be finished.
    if (item.stage == Stage::leased) continue;
    ++missed_;
    erase(sequence);
  }
}

Granted QueueState::fetch(MemberId member, FetchId fetch, std::size_t count, Time now, Span held) {
  catch_up(held);
  Granted granted{.missed = std::exchange(missed_, 0)};
  if (granted.missed > 0) last_told_ = {fetch, granted.missed};
  while (granted.grants.size() < count) {
    Grant grant;
    if (!waiting_.empty() && waiting_.begin()->first <= now) {
      grant.sequence = waiting_.begin()->second;
      grant.attempt = items_.at(grant.sequence).attempts + 1;
    } else if (cursor_ < held.last) {
      grant = {++cursor_, 1};
    } else {
      break;
    }
    set(grant.sequence, {Stage::leased, grant.attempt, {}, member, fetch});
    granted.grants.push_back(grant);
  }
  return granted;
}

void QueueState::undo(FetchId fetch) {
  if (last_told_.first == fetch) missed_ += std::exchange(last_told_, {}).second;
  for (auto next = items_.begin(); next != items_.end();) {
    const auto& [sequence, item] = *next++;
    if (item.stage == Stage::leased && item.fetch == fetch)
      set(sequence, {Stage::waiting, item.attempts - 1});
  }
}

void QueueState::settle(MemberId member, const Settlement& settlement, bool may_finish_any) {
  using Kind = Settlement::Kind;
  const auto& [sequence, kind, due] = settlement;
  const auto found = items_.find(sequence);
  if (found == items_.end() || kind == Kind::touch) return;
  const Item item = found->second;
  const bool holds = item.stage == Stage::leased && item.holder == member;
  if (kind == Kind::finish && (holds || may_finish_any)) return erase(sequence);
  if (!holds) return;
  const bool retries = kind == Kind::retry;
  if (kind == Kind::bury || (retries && item.attempts >= settings_.max_attempts)) {
    return set(sequence, {Stage::dead, item.attempts});
  }
  set(sequence, {Stage::waiting, kind == Kind::unsent ? item.attempts - 1 : item.attempts,
                 retries ? due : Time{}});
}

bool QueueState::settle_dead(Sequence sequence, bool requeue) {
  if (!dead_.contains(sequence)) return false;
  requeue ? set(sequence, {}) : erase(sequence);
  return true;
}

void QueueState::release(MemberId member) {
  for (auto next = items_.begin(); holders_.contains(member);) {
    const auto& [sequence, item] = *next++;
    if (item.stage == Stage::leased && item.holder == member)
      set(sequence, {Stage::waiting, item.attempts});
  }
}

void QueueState::set(Sequence sequence, const Item& item) {
  erase(sequence);
  items_.emplace(sequence, item);
  index(sequence, item);
}

void QueueState::erase(Sequence sequence) {
  const auto found = items_.find(sequence);
  if (found == items_.end()) return;
  const Item& item = found->second;
  digest_ -= digest_of(sequence, item);
  waiting_.erase({item.due, sequence});
  dead_.erase(sequence);
  if (item.stage == Stage::leased && --holders_[item.holder] == 0) holders_.erase(item.holder);
  items_.erase(found);
}

void QueueState::index(Sequence sequence, const Item& item) {
  digest_ += digest_of(sequence, item);
  if (item.stage == Stage::waiting) waiting_.emplace(item.due, sequence);
  if (item.stage == Stage::leased) ++holders_[item.holder];
  if (item.stage == Stage::dead) dead_.insert(sequence);
}

}  // namespace spillway::cluster::jetstore
