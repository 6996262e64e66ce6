// Follows a stream across lost connections and restarts of the router: it connects again, and
// resumes after the last event that it handled. Any thread may call it. See docs/embedding.md.
#pragma once

#include <chrono>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <spillway/client.hpp>
#include <string>

namespace spillway {

struct StoredEvent {
  std::uint64_t sequence = 0;
  std::uint64_t publication = 0;
  std::string topic;
  std::chrono::system_clock::time_point time;
  Value args;
  Value kwargs;
  Value details;
};

// No two of the handlers run at once.
struct FollowerOptions {
  std::string stream;
  // Without it, the follower starts at the oldest event that the stream holds.
  std::optional<std::uint64_t> after;

  // If it throws, the follower connects again and the same event comes again.
  std::function<void(const StoredEvent&)> on_event;
  // Events that will never come, as when retention has overtaken the follower. After the reason
  // `rewound`, sequences that were handled come again for other events. Logged by default.
  std::function<void(const Gap&)> on_gap;
  // Why a connection failed or ended, before the next try. Logged by default.
  std::function<void(std::exception_ptr)> on_error;

  // The pause before the next try doubles from the first to the longest, until events come again.
  std::chrono::milliseconds first_pause{100};
  std::chrono::milliseconds longest_pause{5000};

  // For each connection. The follower sets `on_end` and `on_handler_error` itself. Of `reconnect`
  // it uses only `ping_after`.
  ClientOptions client;

  // The publication id of the event whose sequence is `after`. If the stream has another there, as
  // after a restore from a backup, `on_error` gets spillway.error.rewound, and no event comes.
  std::optional<std::uint64_t> after_publication;

  // Only the events of these topics. Empty: all.
  std::string topic;
  Match match = Match::exact;
  // Without `after`, it starts behind the last event that the stream has at the first connection.
  bool only_new = false;
};

class Follower {
 public:
  using Connect = std::function<Client(ClientOptions)>;

  // Neither waits for a connection. They throw Error if `stream` or `on_event` is missing.
  Follower(std::string url, FollowerOptions options);
  Follower(Connect connect, FollowerOptions options);
  Follower(Follower&&) noexcept;
  Follower& operator=(Follower&&) noexcept;
  // Stops.
  ~Follower();

  // The sequence that it is done with: the `after` of a later run. Zero before there is one.
  std::uint64_t position() const;

  // No handler starts after it returns, and outside a handler it waits for the one that is running.
  void stop() noexcept;

 private:
  class Impl;
  std::shared_ptr<Impl> impl_;
};

}  // namespace spillway
