#include "listen/demand_index.hpp"

#include <bit>

namespace spillway::listen {
namespace {

// Searching this many of a topic's assignments is one unit of work.
constexpr std::size_t kAssignmentsPerUnit = 32;

bool is_pool_for(const ListenerPool& pool, const Pattern& pattern, const std::string& group) {
  return pool.group == group && pool.pattern.text() == pattern.text();
}

void bind(Topic& topic, const realm::Subscription* subscription) {
  if (subscription == nullptr || topic.subscription != nullptr) return;
  topic.subscription = subscription;
  const std::string& address = subscription->subscribers.front()->peer.info().address;
  topic.origin = address.substr(0, address.rfind(':'));
}

}  // namespace

WorkUnits match_cost(const Pattern& pattern, std::string_view topic) {
  constexpr std::size_t kRegexStepsPerUnit = 512;
  return static_cast<WorkUnits>(pattern.regex_size() * topic.size() / kRegexStepsPerUnit);
}

bool DemandIndex::has_regex_pool(const Pattern& pattern, const std::string& group) const {
  return std::ranges::any_of(regex_pools_,
                             [&](const auto& pool) { return is_pool_for(*pool, pattern, group); });
}

ListenerPool& DemandIndex::pool_for(Pattern pattern, const std::string& group) {
  Pools& pools = pools_like(pattern);
  for (const auto& pool : pools) {
    if (is_pool_for(*pool, pattern, group)) return *pool;
  }
  regex_memory_ += pattern.regex_memory();
  const auto pool = pools.emplace_back(std::make_shared<ListenerPool>(std::move(pattern), group));
  if (pool->pattern.match() != wamp::Match::exact) {
    scan(pool, SubscriptionId{});
  } else if (broker_.find(wamp::Match::exact, pool->pattern.text()) != nullptr) {
    on_match_(assignment_for(*pool, pool->pattern.text()));
  }
  return *pool;
}

void DemandIndex::remove(ListenerPool& pool) {
  for (const auto& [id, assignment] : pool.assignments) std::erase(assignment->pools, &pool);
  matches_ -= pool.assignments.size();
  regex_memory_ -= pool.pattern.regex_memory();
  const Pattern pattern = pool.pattern;
  Pools& pools = pools_like(pattern);
  std::erase_if(pools, [&](const auto& other) { return other.get() == &pool; });
  if (const auto match = pattern.match(); match && pools.empty()) {
    uri_pools_.erase(*match, pattern.text());
  }
}

DemandIndex::Pools& DemandIndex::pools_like(const Pattern& pattern) {
  const auto match = pattern.match();
  if (!match) return regex_pools_;
  Pools* pools = uri_pools_.find(*match, pattern.text());
  return pools != nullptr ? *pools : uri_pools_.insert(*match, pattern.text(), {});
}

void DemandIndex::match(const realm::Subscription& subscription) {
  const std::string& topic = subscription.pattern;
  if (wamp::is_reserved(topic)) return;
  if (Topic* known = find(topic)) bind(*known, &subscription);

  // What exceeds the budget is left to a background scan. A pool that is still scanning will reach
  // this subscription, because its id is the highest.
  WorkUnits budget = has_too_many_matches() ? 0 : kSliceBudget;
  const auto affords = [&](const std::shared_ptr<ListenerPool>& pool, WorkUnits cost) {
    if (cost > budget && !pool->scanned_to) scan(pool, SubscriptionId{number(subscription.id) - 1});
    if (cost > budget) return false;
    budget -= cost;
    return true;
  };
  uri_pools_.for_each_match(topic, [&](const Pools& pools) {
    for (const auto& pool : pools) {
      if (affords(pool, 1)) assignment_for(*pool, topic);
    }
  });
  budget = std::min(budget, kInlineMatchBudget);
  for (const auto& pool : regex_pools_) {
    if (!pool->scanned_to && affords(pool, 1 + match_cost(pool->pattern, topic)) &&
        pool->pattern.matches(topic)) {
      assignment_for(*pool, topic);
    }
  }
}

std::optional<bool> DemandIndex::known_match(const ListenerPool& pool,
                                             const realm::Subscription& subscription) const {
  if (pool.scanned_to && *pool.scanned_to < subscription.id) return std::nullopt;
  const Topic* topic = find(subscription.pattern);
  if (topic == nullptr) return false;
  if (topic->assignments.size() > kAssignmentsPerUnit) return std::nullopt;
  return std::ranges::any_of(topic->assignments, [&](const Assignment& assignment) {
    return pool.assignments.contains(assignment.id);
  });
}

void DemandIndex::scan(const std::shared_ptr<ListenerPool>& pool, SubscriptionId after) {
  pool->scanned_to = after;
  Scans& scans = scans_[std::bit_floor(pool->pattern.regex_size())];
  scans.push_back(pool);
  if (scans.size() == 1)
    task_queue_.add([this, &scans](WorkUnits& budget) { return scan_in_turn(scans, budget); });
}

bool DemandIndex::scan_in_turn(Scans& scans, WorkUnits& budget) {
  if (has_too_many_matches()) {
    on_excess_();
    budget = 0;
    return true;
  }
  const auto pool = scans.front().lock();
  if (pool && scan_next(*pool, budget)) scans.push_back(pool);
  scans.pop_front();
  return !scans.empty();
}

bool DemandIndex::scan_next(ListenerPool& pool, WorkUnits& budget) {
  const auto next = broker_.subscriptions().upper_bound(pool.scanned_to.value_or(SubscriptionId{}));
  if (next == broker_.subscriptions().end()) {
    pool.scanned_to.reset();
    return false;
  }
  pool.scanned_to = next->first;
  const realm::Subscription& subscription = *next->second;
  if (subscription.match != wamp::Match::exact) return true;
  budget -= match_cost(pool.pattern, subscription.pattern);
  if (pool.pattern.matches(subscription.pattern))
    on_match_(assignment_for(pool, subscription.pattern));
  return true;
}

Assignment& DemandIndex::assignment_for(ListenerPool& pool, std::string_view topic) {
  Topic& record = find_or_add(topic);
  auto assignment = std::ranges::find(record.assignments, pool.group, &Assignment::group);
  if (assignment == record.assignments.end()) {
    last_assignment_ = next_id(last_assignment_);
    assignment = record.assignments.emplace(assignment, last_assignment_, record, pool.group);
  }
  if (std::ranges::find(assignment->pools, &pool) == assignment->pools.end()) {
    assignment->pools.push_back(&pool);
    pool.assignments.emplace_hint(pool.assignments.end(), assignment->id, &*assignment);
    ++matches_;
  }
  return *assignment;
}

Topic* DemandIndex::find(std::string_view topic) const {
  const auto found = topics_.find(topic);
  return found == topics_.end() ? nullptr : found->second.get();
}

Topic& DemandIndex::find_or_add(std::string_view name) {
  if (Topic* known = find(name)) return *known;
  auto topic = std::make_unique<Topic>();
  topic->name = name;
  bind(*topic, broker_.find(wamp::Match::exact, name));
  const std::string_view key = topic->name;
  return *topics_.emplace(key, std::move(topic)).first->second;
}

void DemandIndex::remove_if_unused(Assignment& assignment) {
  Topic& topic = assignment.topic;
  if (assignment.owner != nullptr || assignment.offer) return;
  if (!assignment.pools.empty() && (topic.subscription != nullptr || assignment.is_standing()))
    return;
  for (ListenerPool* pool : assignment.pools) pool->assignments.erase(assignment.id);
  matches_ -= assignment.pools.size();
  topic.assignments.erase(std::ranges::find(topic.assignments, assignment.id, &Assignment::id));
  remove_if_unused(topic);
}

void DemandIndex::remove_if_unused(Topic& topic) {
  if (!topic.assignments.empty() || (topic.deleted && topic.subscription != nullptr)) return;
  topics_.erase(topics_.find(topic.name));
}

}  // namespace spillway::listen
