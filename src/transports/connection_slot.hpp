// One slot under the connection limit, released on destruction. Not thread-safe.
#pragma once

#include <atomic>
#include <cstddef>
#include <memory>

namespace spillway::transports {

class ConnectionSlot {
 public:
  ConnectionSlot() = default;

  // Returns an empty slot if `count` has reached `limit`.
  static ConnectionSlot take(std::atomic<std::size_t>& count, std::size_t limit) {
    ConnectionSlot slot;
    for (std::size_t seen = count.load(); seen < limit && !slot;) {
      if (count.compare_exchange_weak(seen, seen + 1)) slot.count_.reset(&count);
    }
    return slot;
  }

  explicit operator bool() const { return count_ != nullptr; }

 private:
  struct Decrement {
    void operator()(std::atomic<std::size_t>* count) const { --*count; }
  };
  std::unique_ptr<std::atomic<std::size_t>, Decrement> count_;
};

}  // namespace spillway::transports
