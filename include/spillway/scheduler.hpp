// Chooses the listener that is offered a topic. Give your own to RouterOptions::make_scheduler.
// It is called on its realm's thread, so it must be quick and must not use a Client. See
// docs/listen.md.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace spillway {

class Scheduler {
 public:
  // The views in these two last for the call.
  struct Demand {
    std::string_view topic;
    std::string_view group;
    std::size_t subscribers = 0;
    // Where the subscriber that made the topic wanted connects from, without the port.
    std::string_view address;
  };

  struct Candidate {
    std::uint64_t listener = 0;
    std::uint64_t session = 0;
    std::string_view authid;
    std::size_t topics = 0;  // that it owns or has been offered
    std::optional<std::size_t> capacity;
    double load = 0;              // from its last heartbeat
    std::uint64_t last_turn = 0;  // larger for one that was chosen more recently; zero if never
  };

  virtual ~Scheduler() = default;

  // Returns an index into `candidates`. There is at least one, and each may take the topic.
  virtual std::size_t choose(const Demand& demand, std::span<const Candidate> candidates) = 0;

  // True if the choice depends on the demand and not on what the candidates hold. A rebalance then
  // moves each topic to the listener that choose() names, instead of evening out their counts.
  virtual bool has_affinity() const { return false; }
};

}  // namespace spillway
