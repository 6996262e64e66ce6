// The built-in schedulers of provider listen. Each instance is owned by one thread.
#pragma once

#include <cstdint>
#include <memory>
#include <spillway/scheduler.hpp>
#include <string_view>

#include "base/expected.hpp"

namespace spillway::listen {

enum class SchedulerKind : std::uint8_t {
  least_loaded,
  round_robin,
  hash_topic,
  hash_address,
  random,
};

Expected<SchedulerKind> scheduler_named(std::string_view name);

// Only `random` uses the seed.
std::unique_ptr<Scheduler> make_scheduler(SchedulerKind kind, std::uint64_t seed);

}  // namespace spillway::listen
