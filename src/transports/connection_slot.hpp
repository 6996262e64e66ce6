// Counts the open connections of all listeners, in all and for each address. Any thread may use the
// counts, and one thread at a time a slot.
#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

namespace spillway::transports {

class ConnectionCounts {
 public:
  std::size_t total() const {
    const std::scoped_lock lock(mutex_);
    return total_;
  }

 private:
  friend class ConnectionSlot;
  using ByOrigin = std::map<std::string, std::size_t>;

  mutable std::mutex mutex_;
  std::size_t total_ = 0;
  ByOrigin by_origin_;
};

// One connection's place in the counts, released on destruction.
class ConnectionSlot {
 public:
  ConnectionSlot() = default;

  // Returns an empty slot if the total has reached `limit`.
  static ConnectionSlot take(ConnectionCounts& counts, std::size_t limit) {
    ConnectionSlot slot;
    const std::scoped_lock lock(counts.mutex_);
    if (counts.total_ >= limit) return slot;
    ++counts.total_;
    slot.counts_.reset(&counts);
    return slot;
  }

  // Also counts the connection for `origin`, unless that has reached `limit`. One origin at a time.
  bool count_for(const std::string& origin, std::size_t limit) {
    const std::scoped_lock lock(counts_->mutex_);
    auto& entry = *counts_->by_origin_.try_emplace(origin).first;
    if (entry.second >= limit) return false;
    ++entry.second;
    counts_.get_deleter().origin = &entry;
    return true;
  }

  // Undoes count_for(), if that has counted the connection.
  void uncount_origin() {
    if (counts_.get_deleter().origin == nullptr) return;
    const std::scoped_lock lock(counts_->mutex_);
    counts_.get_deleter().uncount_origin(*counts_);
  }

  explicit operator bool() const { return counts_ != nullptr; }

 private:
  struct Release {
    void operator()(ConnectionCounts* counts) {
      const std::scoped_lock lock(counts->mutex_);
      --counts->total_;
      uncount_origin(*counts);
    }

    void uncount_origin(ConnectionCounts& counts) {
      auto* const entry = std::exchange(origin, nullptr);
      if (entry == nullptr || --entry->second > 0) return;
      counts.by_origin_.erase(counts.by_origin_.find(entry->first));
    }

    ConnectionCounts::ByOrigin::value_type* origin;  // unique_ptr starts it as null
  };

  std::unique_ptr<ConnectionCounts, Release> counts_;
};

}  // namespace spillway::transports
