// What the stores of all a router's realms share, so that a realm costs nothing while it is idle.
// Thread-safe.
#pragma once

#include <atomic>

#include "store/sqlite/open_databases.hpp"
#include "store/thread_pool.hpp"

namespace spillway::store::sqlite {

struct SharedResources {
  static constexpr std::size_t kWriters = 4;
  static constexpr std::size_t kReaders = 4;
  static constexpr std::size_t kMaxBacklog = std::size_t{64} << 20;

  OpenDatabases databases{OpenDatabases::default_limits()};
  std::atomic<std::size_t> backlog{0};  // the bytes of requests that the threads have yet to run
  ThreadPool writers{kWriters};
  ThreadPool readers{kReaders};
};

}  // namespace spillway::store::sqlite
