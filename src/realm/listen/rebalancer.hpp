// Plans the moves of a rebalance, a slice at a time. It belongs to the realm's thread.
#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <vector>

#include "realm/listen/allocator.hpp"

namespace spillway::realm::listen {

class Rebalancer {
 public:
  Rebalancer(Agenda& agenda, Selector& selector, Allocator& allocator)
      : agenda_(agenda), selector_(selector), allocator_(allocator) {}

  // Answers with the number of moves once each is on offer. A call during a rebalance joins it.
  void start(const Roster& roster, const Reply& reply);

 private:
  struct Donor {
    std::weak_ptr<Listener> listener;
    SeatId considered_to{};
  };

  bool step();

  Agenda& agenda_;
  Selector& selector_;
  Allocator& allocator_;
  std::multimap<std::size_t, Donor, std::greater<>> donors_;  // by their prospects
  std::vector<Reply> calls_;
  std::size_t moves_ = 0;
};

}  // namespace spillway::realm::listen
