// Counts a router's connections, so that a shutdown can wait for them and report what they lost.
// Any thread may call it.
#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <spillway/router.hpp>

namespace spillway::router {

class Census {
 public:
  struct Leave {
    void operator()(Census* census) const {
      const std::scoped_lock lock(census->mutex_);
      if (--census->present_ == 0) census->emptied_.notify_all();
    }
  };
  // A connection is counted for as long as its ticket exists.
  using Ticket = std::unique_ptr<Census, Leave>;

  // Null once close() has been called.
  Ticket enter() {
    const std::scoped_lock lock(mutex_);
    if (closed_) return nullptr;
    ++present_;
    return Ticket(this);
  }

  void close() {
    const std::scoped_lock lock(mutex_);
    closed_ = true;
  }

  // Whether the last connection has gone in time.
  bool wait_until_empty(std::chrono::milliseconds patience) {
    std::unique_lock lock(mutex_);
    return emptied_.wait_for(lock, patience, [this] { return present_ == 0; });
  }

  // Counts only during a shutdown.
  void note_undelivered(std::uint64_t events) {
    const std::scoped_lock lock(mutex_);
    if (!closed_) return;
    report_.undelivered_events += events;
    ++report_.sessions_cut_short;
  }

  ShutdownReport report() const {
    const std::scoped_lock lock(mutex_);
    return report_;
  }

 private:
  mutable std::mutex mutex_;
  std::condition_variable emptied_;
  std::size_t present_ = 0;
  bool closed_ = false;
  ShutdownReport report_;
};

}  // namespace spillway::router
