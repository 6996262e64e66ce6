#include <doctest/doctest.h>

#include <array>
#include <string>
#include <vector>

#include "listen/schedulers.hpp"

namespace spillway::listen {
namespace {

using Candidates = std::vector<Scheduler::Candidate>;

Candidates listeners(std::uint64_t count) {
  Candidates all;
  for (std::uint64_t id = 1; id <= count; ++id) all.push_back({.listener = id});
  return all;
}

Candidates share_out(SchedulerKind kind, Candidates all, std::uint64_t topics) {
  const auto scheduler = make_scheduler(kind, 1);
  for (std::uint64_t turn = 1; turn <= topics; ++turn) {
    const std::string topic = "price." + std::to_string(turn);
    auto& chosen = all.at(scheduler->choose({.topic = topic, .address = topic}, all));
    ++chosen.topics;
    chosen.last_turn = turn;
  }
  return all;
}

TEST_CASE("every scheduler spreads topics about evenly") {
  for (const std::string name :
       {"least_loaded", "round_robin", "hash_topic", "hash_address", "random"}) {
    INFO(name);
    for (const auto& listener : share_out(*scheduler_named(name), listeners(4), 8000)) {
      CHECK(listener.topics > 1800);
      CHECK(listener.topics < 2200);
    }
  }
  CHECK_FALSE(scheduler_named("fastest"));
}

TEST_CASE("least_loaded weighs spare load and topics already owned, unlike round_robin") {
  const Candidates loaded{
      {.listener = 1, .load = 0.75}, {.listener = 2}, {.listener = 3, .load = 1}};
  const auto shared = share_out(SchedulerKind::least_loaded, loaded, 100);
  CHECK(shared[0].topics == 20);
  CHECK(shared[2].topics == 0);

  const Candidates uneven{{.listener = 1, .topics = 10}, {.listener = 2}};
  CHECK(share_out(SchedulerKind::least_loaded, uneven, 10)[1].topics == 10);
  CHECK(share_out(SchedulerKind::round_robin, uneven, 10)[1].topics == 5);
}

TEST_CASE("under a hash, a tenth listener wins a tenth of the topics and no other moves") {
  for (const auto kind : {SchedulerKind::hash_topic, SchedulerKind::hash_address}) {
    const auto scheduler = make_scheduler(kind, 1);
    int moved = 0;
    for (int n = 0; n < 5000; ++n) {
      const std::string key = std::to_string(n);
      Scheduler::Demand demand;
      (kind == SchedulerKind::hash_topic ? demand.topic : demand.address) = key;
      const auto after = scheduler->choose(demand, listeners(10));
      if (after == scheduler->choose(demand, listeners(9))) continue;
      ++moved;
      CHECK(after == 9);
    }
    CHECK(moved > 400);
    CHECK(moved < 600);
  }
}

}  // namespace
}  // namespace spillway::listen
