// Bounds the acknowledged requests that a client sends without waiting for them, and keeps the
// first failure for flush(). Any thread may call it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <spillway/client.hpp>

#include "client/request.hpp"

namespace spillway::client {

class InFlightWindow {
 public:
  // Throws Error if `size` is zero.
  InFlightWindow(Client::Impl& session, std::size_t size);

  // Waits for room, and has `send` send a new request. What that throws takes no room.
  PendingCall add(const std::function<void(const std::shared_ptr<Request>&)>& send);
  // Waits for all that were added before, and throws the first failure since the last flush.
  void flush();

 private:
  // Both need the lock.
  void drop_answered();
  void await_oldest(std::unique_lock<std::mutex>& lock);

  Client::Impl& session_;
  const std::size_t size_;

  // Held during a send, so that nobody waits for a request that has no id yet.
  std::mutex mutex_;
  std::deque<std::shared_ptr<Request>> requests_;
  std::uint64_t dropped_ = 0;
  std::optional<Error> failure_;
};

}  // namespace spillway::client
