// Matches subscribed topics against listeners' patterns. It keeps an Assignment for each topic and
// group that match, and none for a topic that matches no listener. Owned by the realm's thread.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/sliced_task_queue.hpp"
#include "listen/settings.hpp"
#include "listen/state.hpp"
#include "wamp/match/pattern_index.hpp"

namespace spillway::listen {

// What one request may spend on regular expressions. The rest is done in slices.
inline constexpr WorkUnits kInlineMatchBudget = 128;

// The worst case, in which RE2 cannot use its DFA. Zero unless it is a regular expression.
WorkUnits match_cost(const Pattern& pattern, std::string_view topic);

class DemandIndex {
 public:
  // Calls `on_match` for each existing topic's assignment that a pool is found to match. Calls
  // `on_excess` when it has too many matches, and looks for no more until pools are removed.
  DemandIndex(const realm::Broker& broker, const Settings& settings, SlicedTaskQueue& task_queue,
              std::function<void(Assignment&)> on_match, std::function<void()> on_excess)
      : broker_(broker),
        settings_(settings),
        task_queue_(task_queue),
        on_match_(std::move(on_match)),
        on_excess_(std::move(on_excess)) {}

  // A new pool is matched with the existing subscriptions in the background.
  ListenerPool& pool_for(Pattern pattern, const std::string& group);
  // Removes a pool that has no listeners left. Its assignments stay, for the caller to review.
  void remove(ListenerPool& pool);
  // Creates the assignments for a new subscription.
  void match(const realm::Subscription& subscription);
  Assignment& assignment_for(ListenerPool& pool, std::string_view topic);
  // Whether the pool matches the exact subscription, if the index can tell that cheaply.
  std::optional<bool> known_match(const ListenerPool& pool,
                                  const realm::Subscription& subscription) const;

  Topic* find(std::string_view topic) const;
  Topic& find_or_add(std::string_view name);
  // These destroy the record if nothing needs it. A topic goes with its last assignment.
  void remove_if_unused(Assignment& assignment);
  void remove_if_unused(Topic& topic);

  std::size_t size() const { return topics_.size(); }
  bool has_regex_pool(const Pattern& pattern, const std::string& group) const;
  std::size_t regex_memory() const { return regex_memory_; }
  bool has_too_many_matches() const {
    return matches_ > settings_.max_matches + kMatchesPerTopic * topics_.size();
  }

 private:
  using Pools = std::vector<std::shared_ptr<ListenerPool>>;
  using Scans = std::deque<std::weak_ptr<ListenerPool>>;

  Pools& pools_like(const Pattern& pattern);
  void scan(const std::shared_ptr<ListenerPool>& pool, SubscriptionId after);
  bool scan_in_turn(Scans& scans, WorkUnits& budget);
  bool scan_next(ListenerPool& pool, WorkUnits& budget);

  const realm::Broker& broker_;
  const Settings& settings_;
  SlicedTaskQueue& task_queue_;
  std::function<void(Assignment&)> on_match_;
  std::function<void()> on_excess_;
  wamp::PatternIndex<Pools> uri_pools_;
  Pools regex_pools_;
  std::size_t regex_memory_ = 0;
  std::size_t matches_ = 0;  // the sum of the pools' assignments
  // Pools of about the same cost share one task, so that however many costly ones there are, they
  // take only a few turns from the cheap ones and from the offers.
  std::map<std::size_t, Scans> scans_;
  // The keys point into Topic::name.
  std::unordered_map<std::string_view, std::unique_ptr<Topic>> topics_;
  AssignmentId last_assignment_{};
};

}  // namespace spillway::listen
