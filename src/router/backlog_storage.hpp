// The storage shared by all of a router's backlogs: the memory budget, and the spill log with its
// thread. Any thread may use both.
#pragma once

#include <thread>

#include "config/config.hpp"
#include "policy/memory_budget.hpp"
#include "store/spill/spill_log.hpp"

namespace spillway::router {

class BacklogStorage {
 public:
  BacklogStorage(const config::Config& config, store::DataDirectory& directory)
      : budget_(config.overflow_memory),
        files_(directory),
        log_(files_, config.overflow_disk, budget_, clock_) {
    if (config.overflow_disk == 0) return;
    thread_ = std::jthread([this](const std::stop_token& stop) { log_.run(stop); });
  }

  policy::MemoryBudget& budget() { return budget_; }
  // Returns null if spilling is off.
  policy::SpillStore* spill() { return thread_.joinable() ? &log_ : nullptr; }

 private:
  SteadyClock clock_;
  policy::MemoryBudget budget_;
  store::DiskSegmentFiles files_;
  store::SpillLog log_;
  std::jthread thread_;
};

}  // namespace spillway::router
