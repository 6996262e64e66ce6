// Runs spillway.listen.rebalance: offers owned topics to better-placed listeners, in time slices.
// Owned by the realm's thread.
#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <vector>

#include "listen/topic_allocator.hpp"

namespace spillway::listen {

class Rebalancer {
 public:
  Rebalancer(SlicedTaskQueue& task_queue, ListenerSelector& selector, TopicAllocator& allocator)
      : task_queue_(task_queue), selector_(selector), allocator_(allocator) {}

  // Replies with the number of moves once all are offered. A call during a rebalance shares its
  // result.
  void start(const ListenersBySession& listeners_by_session, const realm::Reply& reply);

 private:
  struct Donor {
    std::weak_ptr<ProviderListener> listener;
    AssignmentId considered_to{};
  };

  bool step();

  SlicedTaskQueue& task_queue_;
  ListenerSelector& selector_;
  TopicAllocator& allocator_;
  std::multimap<std::size_t, Donor, std::greater<>> donors_;  // by projected_count()
  std::vector<realm::Reply> calls_;
  std::size_t moves_ = 0;
};

}  // namespace spillway::listen
