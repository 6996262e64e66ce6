#include "listen/schedulers.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <random>
#include <utility>

#include "base/log.hpp"

namespace spillway::listen {
namespace {

using Candidates = std::span<const Scheduler::Candidate>;

constexpr std::array<std::string_view, 5> kNames{"least_loaded", "round_robin", "hash_topic",
                                                 "hash_address", "random"};

template <class Score>
std::size_t lowest(Candidates candidates, Score score) {
  return static_cast<std::size_t>(std::ranges::min_element(candidates, {}, score) -
                                  candidates.begin());
}

// Assigns topics in proportion to spare capacity. Choosing by load alone would send a whole burst
// to one listener, because load is reported only once per heartbeat.
class LeastLoaded final : public Scheduler {
 public:
  std::size_t choose(const Demand& /*demand*/, Candidates candidates) override {
    return lowest(candidates, [](const Candidate& candidate) {
      constexpr double kMinSpareLoad = 1e-9;
      const double spare = std::max(1 - candidate.load, kMinSpareLoad);
      return std::pair(static_cast<double>(candidate.topics + 1) / spare, candidate.last_turn);
    });
  }
};

// Picks the least recently chosen listener. A shared cursor would skip listeners when topics of
// different patterns alternate.
class RoundRobin final : public Scheduler {
 public:
  std::size_t choose(const Demand& /*demand*/, Candidates candidates) override {
    return lowest(candidates, &Candidate::last_turn);
  }
};

// The finaliser of SplitMix64: neighbouring inputs give unrelated outputs.
constexpr std::uint64_t mix(std::uint64_t bits) {
  bits = (bits ^ (bits >> 30U)) * 0xbf58476d1ce4e5b9U;
  bits = (bits ^ (bits >> 27U)) * 0x94d049bb133111ebU;
  return bits ^ (bits >> 31U);
}

// Rendezvous hashing: adding or removing a listener moves only the topics that hash to it.
class Rendezvous final : public Scheduler {
 public:
  explicit Rendezvous(std::string_view Demand::*key) : key_(key) {}

  std::size_t choose(const Demand& demand, Candidates candidates) override {
    const std::uint64_t hash = std::hash<std::string_view>{}(demand.*key_);
    return lowest(candidates, [hash](const Candidate& candidate) {
      return mix(hash ^ mix(candidate.listener));
    });
  }
  bool has_affinity() const override { return true; }

 private:
  std::string_view Demand::*key_;
};

class Random final : public Scheduler {
 public:
  explicit Random(std::uint64_t seed) : engine_(seed) {}

  std::size_t choose(const Demand& /*demand*/, Candidates candidates) override {
    return std::uniform_int_distribution<std::size_t>(0, candidates.size() - 1)(engine_);
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace

Expected<SchedulerKind> scheduler_named(std::string_view name) {
  const auto* const found = std::ranges::find(kNames, name);
  if (found != kNames.end()) return static_cast<SchedulerKind>(found - kNames.begin());
  return Failure{"unknown scheduler " + quote(name) +
                 ": expected least_loaded, round_robin, hash_topic, hash_address or random"};
}

std::unique_ptr<Scheduler> make_scheduler(SchedulerKind kind, std::uint64_t seed) {
  switch (kind) {
    case SchedulerKind::round_robin:
      return std::make_unique<RoundRobin>();
    case SchedulerKind::hash_topic:
      return std::make_unique<Rendezvous>(&Scheduler::Demand::topic);
    case SchedulerKind::hash_address:
      return std::make_unique<Rendezvous>(&Scheduler::Demand::address);
    case SchedulerKind::random:
      return std::make_unique<Random>(seed);
    case SchedulerKind::least_loaded:
      break;
  }
  return std::make_unique<LeastLoaded>();
}

}  // namespace spillway::listen
