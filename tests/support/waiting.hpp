// Ways for a test to wait for other threads, each with a deadline. Any thread may use them.
#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <spillway/error.hpp>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

namespace spillway::test {

inline constexpr std::chrono::seconds kWaitTimeout{30};

inline std::chrono::steady_clock::time_point wait_deadline() {
  return std::chrono::steady_clock::now() + kWaitTimeout;
}

template <class T>
class Collector {
 public:
  void add(T item) {
    const std::lock_guard lock(mutex_);
    items_.push_back(std::move(item));
    grown_.notify_all();
  }

  // A callback that adds its argument.
  auto sink() {
    return [this](const T& item) { add(item); };
  }

  std::vector<T> items() const {
    const std::lock_guard lock(mutex_);
    return items_;
  }

  std::size_t size() const {
    const std::lock_guard lock(mutex_);
    return items_.size();
  }

  // Returns all the items, once `enough` is true of them.
  template <class Predicate>
  std::vector<T> wait_until(Predicate enough) const {
    std::unique_lock lock(mutex_);
    if (!grown_.wait_for(lock, kWaitTimeout, [&] { return enough(items_); })) {
      throw std::runtime_error("gave up waiting with " + std::to_string(items_.size()) + " items");
    }
    return items_;
  }

  std::vector<T> wait_for(std::size_t count) const {
    return wait_until([count](const std::vector<T>& items) { return items.size() >= count; });
  }

  T first() const { return wait_for(1).front(); }

 private:
  mutable std::mutex mutex_;
  mutable std::condition_variable grown_;
  std::vector<T> items_;
};

// Blocks a handler until the test opens it.
class Latch {
 public:
  void pass() {
    if (opened_.size() > 0) return;
    arrivals_.add(true);
    opened_.first();
  }
  void wait_for_arrival() const { arrivals_.first(); }
  void open() { opened_.add(true); }

 private:
  Collector<bool> arrivals_;
  Collector<bool> opened_;
};

// The URI of the Error that `action` throws, or "no error".
template <class Action>
std::string error_of(Action action) {
  try {
    action();
  } catch (const Error& error) {
    return error.uri();
  }
  return "no error";
}

}  // namespace spillway::test
