// Counts a router's open connections, so that a shutdown can wait for them and report their
// undelivered events. Any thread may call it.
#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <spillway/router.hpp>

namespace spillway::router {

class ConnectionTracker {
 public:
  // A connection is counted for as long as a copy of its guard exists. Its sessions hold one too.
  using Guard = std::shared_ptr<ConnectionTracker>;

  // Returns null once close() has been called.
  Guard enter() {
    {
      const std::scoped_lock lock(mutex_);
      if (closed_) return nullptr;
      ++open_count_;
    }
    return {this, [](ConnectionTracker* tracker) {
              const std::scoped_lock lock(tracker->mutex_);
              if (--tracker->open_count_ == 0) tracker->emptied_.notify_all();
            }};
  }

  void close() {
    const std::scoped_lock lock(mutex_);
    closed_ = true;
  }

  bool is_closed() const {
    const std::scoped_lock lock(mutex_);
    return closed_;
  }

  // Returns false if connections remain after the timeout.
  bool wait_until_empty(std::chrono::milliseconds timeout) {
    std::unique_lock lock(mutex_);
    return emptied_.wait_for(lock, timeout, [this] { return open_count_ == 0; });
  }

  // Has an effect only during a shutdown.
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
  std::size_t open_count_ = 0;
  bool closed_ = false;
  ShutdownReport report_;
};

}  // namespace spillway::router
