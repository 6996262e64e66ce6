#include "realm/listen/directory.hpp"

namespace spillway::realm::listen {
namespace {

// At worst, which is what an expression that defeats RE2's automaton costs.
Effort effort_of_match(const Pattern& pattern, std::string_view topic) {
  constexpr std::size_t kRegexStepsPerEffort = 512;
  return static_cast<Effort>(pattern.regex_size() * topic.size() / kRegexStepsPerEffort);
}

void bind(Topic& topic, const Subscription* subscription) {
  if (subscription == nullptr || topic.subscription != nullptr) return;
  topic.subscription = subscription;
  const std::string& address = subscription->subscribers.front()->peer.info().address;
  topic.origin = address.substr(0, address.rfind(':'));
}

}  // namespace

Pool& Directory::pool_for(Pattern pattern, const std::string& group) {
  Pools& pools = pools_like(pattern);
  for (const auto& pool : pools) {
    if (pool->group == group && pool->pattern.text() == pattern.text()) return *pool;
  }
  const auto pool = pools.emplace_back(std::make_shared<Pool>(std::move(pattern), group));
  if (pool->pattern.match() != wamp::Match::exact) {
    scan(pool, SubscriptionId{});
  } else if (broker_.find(wamp::Match::exact, pool->pattern.text()) != nullptr) {
    on_match_(seat_in(*pool, pool->pattern.text()));
  }
  return *pool;
}

void Directory::remove(Pool& pool) {
  for (const auto& [id, seat] : pool.seats) std::erase(seat->pools, &pool);
  const Pattern pattern = pool.pattern;
  Pools& pools = pools_like(pattern);
  std::erase_if(pools, [&](const auto& other) { return other.get() == &pool; });
  if (const auto match = pattern.match(); match && pools.empty()) {
    uri_pools_.erase(*match, pattern.text());
  }
}

Directory::Pools& Directory::pools_like(const Pattern& pattern) {
  const auto match = pattern.match();
  if (!match) return regex_pools_;
  Pools* pools = uri_pools_.find(*match, pattern.text());
  return pools != nullptr ? *pools : uri_pools_.insert(*match, pattern.text(), {});
}

void Directory::match(const Subscription& subscription) {
  const std::string& topic = subscription.pattern;
  if (wamp::is_reserved(topic)) return;
  if (Topic* known = find(topic)) bind(*known, &subscription);
  uri_pools_.for_each_match(topic, [&](const Pools& pools) {
    for (const auto& pool : pools) seat_in(*pool, topic);
  });

  // A pool that is still scanning will come to this subscription, as its id is the highest.
  // Expressions that cost more than a slice are left to a scan too.
  Effort budget = kSlice;
  for (const auto& pool : regex_pools_) {
    if (pool->scanned_to) continue;
    budget -= 1 + effort_of_match(pool->pattern, topic);
    if (budget < 0) {
      scan(pool, SubscriptionId{number(subscription.id) - 1});
    } else if (pool->pattern.matches(topic)) {
      seat_in(*pool, topic);
    }
  }
}

void Directory::scan(const std::shared_ptr<Pool>& pool, SubscriptionId after) {
  pool->scanned_to = after;
  agenda_.add([this, weak = std::weak_ptr(pool)](Effort& budget) {
    const auto alive = weak.lock();
    return alive && scan_next(*alive, budget);
  });
}

bool Directory::scan_next(Pool& pool, Effort& budget) {
  const auto next = broker_.subscriptions().upper_bound(pool.scanned_to.value_or(SubscriptionId{}));
  if (next == broker_.subscriptions().end()) {
    pool.scanned_to.reset();
    return false;
  }
  pool.scanned_to = next->first;
  const Subscription& subscription = *next->second;
  if (subscription.match != wamp::Match::exact) return true;
  budget -= effort_of_match(pool.pattern, subscription.pattern);
  if (pool.pattern.matches(subscription.pattern)) on_match_(seat_in(pool, subscription.pattern));
  return true;
}

Seat& Directory::seat_in(Pool& pool, std::string_view topic) {
  Topic& record = find_or_add(topic);
  auto seat = std::ranges::find(record.seats, pool.group, &Seat::group);
  if (seat == record.seats.end()) {
    last_seat_ = next_id(last_seat_);
    seat = record.seats.emplace(seat, last_seat_, record, pool.group);
  }
  if (std::ranges::find(seat->pools, &pool) == seat->pools.end()) {
    seat->pools.push_back(&pool);
    pool.seats.emplace_hint(pool.seats.end(), seat->id, &*seat);
  }
  return *seat;
}

Topic* Directory::find(std::string_view topic) const {
  const auto found = topics_.find(topic);
  return found == topics_.end() ? nullptr : found->second.get();
}

Topic& Directory::find_or_add(std::string_view name) {
  if (Topic* known = find(name)) return *known;
  auto topic = std::make_unique<Topic>();
  topic->name = name;
  bind(*topic, broker_.find(wamp::Match::exact, name));
  const std::string_view key = topic->name;
  return *topics_.emplace(key, std::move(topic)).first->second;
}

void Directory::tidy(Seat& seat) {
  Topic& topic = seat.topic;
  if (seat.owner != nullptr || seat.offer) return;
  if (!seat.pools.empty() && (topic.subscription != nullptr || seat.is_standing())) return;
  for (Pool* pool : seat.pools) pool->seats.erase(seat.id);
  topic.seats.erase(std::ranges::find(topic.seats, seat.id, &Seat::id));
  tidy(topic);
}

void Directory::tidy(Topic& topic) {
  if (!topic.seats.empty() || (topic.deleted && topic.subscription != nullptr)) return;
  topics_.erase(topics_.find(topic.name));
}

}  // namespace spillway::realm::listen
