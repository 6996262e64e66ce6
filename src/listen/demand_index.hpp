// Matches subscribed topics against listeners' patterns. It keeps an Assignment for each topic and
// group that match, and none for a topic that matches no listener. Owned by the realm's thread.
#pragma once

#include <functional>
#include <memory>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "listen/sliced_task_queue.hpp"
#include "listen/state.hpp"
#include "wamp/match/pattern_index.hpp"

namespace spillway::listen {

class DemandIndex {
 public:
  // Calls `on_match` for each existing topic's assignment that a pool is found to match.
  DemandIndex(const realm::Broker& broker, SlicedTaskQueue& task_queue,
              std::function<void(Assignment&)> on_match)
      : broker_(broker), task_queue_(task_queue), on_match_(std::move(on_match)) {}

  // A new pool is matched with the existing subscriptions in the background.
  ListenerPool& pool_for(Pattern pattern, const std::string& group);
  // Removes a pool that has no listeners left. Its assignments stay, for the caller to review.
  void remove(ListenerPool& pool);
  // Creates the assignments for a new subscription.
  void match(const realm::Subscription& subscription);
  Assignment& assignment_for(ListenerPool& pool, std::string_view topic);

  Topic* find(std::string_view topic) const;
  Topic& find_or_add(std::string_view name);
  // These destroy the record if nothing needs it. A topic goes with its last assignment.
  void remove_if_unused(Assignment& assignment);
  void remove_if_unused(Topic& topic);

  std::size_t size() const { return topics_.size(); }

 private:
  using Pools = std::vector<std::shared_ptr<ListenerPool>>;

  Pools& pools_like(const Pattern& pattern);
  void scan(const std::shared_ptr<ListenerPool>& pool, SubscriptionId after);
  bool scan_next(ListenerPool& pool, WorkUnits& budget);

  const realm::Broker& broker_;
  SlicedTaskQueue& task_queue_;
  std::function<void(Assignment&)> on_match_;
  wamp::PatternIndex<Pools> uri_pools_;
  Pools regex_pools_;
  // The keys point into Topic::name.
  std::unordered_map<std::string_view, std::unique_ptr<Topic>> topics_;
  AssignmentId last_assignment_{};
};

}  // namespace spillway::listen
