// The [realm.listen] table of the configuration.
#pragma once

#include <chrono>
#include <cstddef>

#include "listen/schedulers.hpp"

namespace spillway::listen {

inline constexpr std::size_t kMatchesPerTopic = 8;

struct Settings {
  SchedulerKind scheduler = SchedulerKind::least_loaded;
  std::chrono::milliseconds offer_timeout{2'000};
  std::chrono::milliseconds rediscover{10'000};
  std::chrono::milliseconds linger{0};
  std::size_t max_listeners = 1'000;  // per session
  std::size_t max_offers = 1'000;     // outstanding offers per listener

  // These two are for the whole realm, and are not keys of the configuration.
  std::size_t max_regex_memory = std::size_t{256} << 20;
  // Pairs of a pool and a topic that it matches, besides kMatchesPerTopic for each such topic.
  std::size_t max_matches = 500'000;
};

}  // namespace spillway::listen
