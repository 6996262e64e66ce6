// The workloads of resuming: sessions that lose their connections, and stay away or come back.
#pragma once

#include <cstdint>

#include "options.hpp"
#include "pump.hpp"

namespace wampload {

struct ParkedCost {
  double mib = 0;             // of resident memory, for all of them
  double idle_cpu_share = 0;  // of one core, while nothing happens
};

// Parks `options.parked` sessions, with one subscription each.
ParkedCost measure_parked(const Options& options);

struct Comeback {
  Group clients;
  double seconds = 0;  // from the first connection until the last event
  double router_cpu_seconds = 0;
  std::uint64_t worst_round_trip_ns = 0;  // of a bystander, in that time
};

// Parks `options.returning` sessions, queues `options.events` for each, and brings all back at
// once.
Comeback measure_comeback(const Options& options);

}  // namespace wampload
