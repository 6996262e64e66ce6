// The [realm.listen] table of the configuration.
#pragma once

#include <chrono>
#include <cstddef>

#include "listen/schedulers.hpp"

namespace spillway::listen {

struct Settings {
  SchedulerKind scheduler = SchedulerKind::least_loaded;
  std::chrono::milliseconds offer_timeout{2'000};
  std::chrono::milliseconds rediscover{10'000};
  std::chrono::milliseconds linger{0};
  std::size_t max_listeners = 1'000;  // per session
  std::size_t max_offers = 1'000;     // outstanding offers per listener
};

}  // namespace spillway::listen
