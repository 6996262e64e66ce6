#include "store/sqlite/open_databases.hpp"

#include <sys/resource.h>

#include <algorithm>
#include <utility>

#include "store/sqlite/database.hpp"

namespace spillway::store::sqlite {

OpenDatabases::Limits OpenDatabases::default_limits() {
  constexpr rlim_t kMaxOpen = 128;
  constexpr rlim_t kDescriptorsEach = 3;  // the file, its log, and the log's index
  rlimit descriptors{RLIM_INFINITY, RLIM_INFINITY};
  ::getrlimit(RLIMIT_NOFILE, &descriptors);
  return {std::clamp<rlim_t>(descriptors.rlim_cur / 4 / kDescriptorsEach, 1, kMaxOpen),
          std::size_t{64} << 20};
}

void OpenDatabases::check_out(Entry& entry) {
  {
    const std::scoped_lock lock(mutex_);
    if (entry.is_linked()) idle_.erase(idle_.iterator_to(entry));
    cache_bytes_ -= std::exchange(entry.cache_bytes_, 0);
  }
  const std::scoped_lock until_closed(entry.evicting_);
}

void OpenDatabases::check_in(Entry& entry, Database& database) {
  if (!database.is_open()) return;
  const std::size_t cache_bytes = database.cache_bytes();
  std::unique_lock lock(mutex_);
  entry.database_ = &database;
  entry.cache_bytes_ = cache_bytes;
  cache_bytes_ += cache_bytes;
  idle_.push_back(entry);

  for (auto oldest = idle_.begin(); cache_bytes_ > limits_.cache_bytes; ++oldest) {
    cache_bytes_ -= std::exchange(oldest->cache_bytes_, 0);
    oldest->database_->release_cache();
  }
  if (idle_.size() <= limits_.count) return;
  Entry& oldest = idle_.front();
  idle_.pop_front();
  cache_bytes_ -= std::exchange(oldest.cache_bytes_, 0);
  // Closing syncs, so only that database's own store may have to wait for it.
  const std::scoped_lock closing(oldest.evicting_);
  lock.unlock();
  oldest.database_->close();
}

}  // namespace spillway::store::sqlite
