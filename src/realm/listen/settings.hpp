// The [realm.listen] table of the configuration.
#pragma once

#include <chrono>
#include <cstddef>

#include "policy/schedulers/schedulers.hpp"

namespace spillway::realm::listen {

struct Settings {
  policy::SchedulerKind scheduler = policy::SchedulerKind::least_loaded;
  std::chrono::milliseconds offer_timeout{2'000};
  std::chrono::milliseconds rediscover{10'000};
  std::chrono::milliseconds linger{0};
  std::size_t max_listeners = 1'000;  // of one session
  std::size_t max_offers = 1'000;     // that one listener has been sent and has not answered
};

}  // namespace spillway::realm::listen
