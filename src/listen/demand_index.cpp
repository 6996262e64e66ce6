#include "listen/demand_index.hpp"

namespace spillway::listen {
namespace {

// The worst case, in which RE2 cannot use its DFA.
WorkUnits match_cost(const Pattern& pattern, std::string_view topic) {
  constexpr std::size_t kRegexStepsPerUnit = 512;
  return static_cast<WorkUnits>(pattern.regex_size() * topic.size() / kRegexStepsPerUnit);
}

void bind(Topic& topic, const realm::Subscription* subscription) {
  if (subscription == nullptr || topic.subscription != nullptr) return;
  topic.subscription = subscription;
  const std::string& address = subscription->subscribers.front()->peer.info().address;
  topic.origin = address.substr(0, address.rfind(':'));
}

}  // namespace

ListenerPool& DemandIndex::pool_for(Pattern pattern, const std::string& group) {
  Pools& pools = pools_like(pattern);
  for (const auto& pool : pools) {
    if (pool->group == group && pool->pattern.text() == pattern.text()) return *pool;
  }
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
  uri_pools_.for_each_match(topic, [&](const Pools& pools) {
    for (const auto& pool : pools) assignment_for(*pool, topic);
  });

  // A pool that is still scanning will reach this subscription, because its id is the highest.
  // Regular expressions that exceed one slice's budget are also left to a background scan.
  WorkUnits budget = kSliceBudget;
  for (const auto& pool : regex_pools_) {
    if (pool->scanned_to) continue;
    budget -= 1 + match_cost(pool->pattern, topic);
    if (budget < 0) {
      scan(pool, SubscriptionId{number(subscription.id) - 1});
    } else if (pool->pattern.matches(topic)) {
      assignment_for(*pool, topic);
    }
  }
}

void DemandIndex::scan(const std::shared_ptr<ListenerPool>& pool, SubscriptionId after) {
  pool->scanned_to = after;
  task_queue_.add([this, weak = std::weak_ptr(pool)](WorkUnits& budget) {
    const auto alive = weak.lock();
    return alive && scan_next(*alive, budget);
  });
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
  topic.assignments.erase(std::ranges::find(topic.assignments, assignment.id, &Assignment::id));
  remove_if_unused(topic);
}

void DemandIndex::remove_if_unused(Topic& topic) {
  if (!topic.assignments.empty() || (topic.deleted && topic.subscription != nullptr)) return;
  topics_.erase(topics_.find(topic.name));
}

}  // namespace spillway::listen
