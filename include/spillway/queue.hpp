// A queue shares a stream's events among workers. QueueWorker is one of them, and Queue inspects
// and repairs a queue. Any thread may call these. See docs/embedding.md.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <spillway/client.hpp>
#include <spillway/follower.hpp>
#include <spillway/streams.hpp>
#include <string>
#include <utility>
#include <vector>

namespace spillway {

// An event to finish or hand back, at once or later. Copies stand for the same delivery, and only
// the first ack() or retry() counts. If the last copy goes without either, it is retried.
class Delivery {
 public:
  class Impl;
  explicit Delivery(std::shared_ptr<Impl> impl) : impl_(std::move(impl)) {}

  const StoredEvent& event() const;
  std::uint64_t attempt() const;  // from 1
  // The session that the event came on, for what handling it takes.
  Client& client() const;

  // None of these waits or throws. The result tells when the router has recorded it. A refusal,
  // such as spillway.error.delivery_expired, also goes to the worker's `on_error`.
  PendingAck<void> ack() const;
  PendingAck<void> retry(std::chrono::milliseconds delay = {}) const;
  // Starts the delivery's timeout again.
  PendingAck<void> touch() const;

 private:
  std::shared_ptr<Impl> impl_;
};

// No two of the handlers run at once.
struct QueueWorkerOptions {
  std::string stream;
  std::string queue;

  // The first worker ever to join fixes these for the queue.
  std::string topic;  // only the events of these topics; empty: all
  Match match = Match::exact;
  std::optional<std::uint64_t> after;  // by default the queue starts at the oldest event
  bool only_new = false;               // without `after`, it starts behind the last event
  std::chrono::milliseconds ack_timeout{30'000};
  std::uint64_t max_attempts = 5;

  // The unfinished deliveries that this worker holds at most. The timeout of each runs.
  std::size_t max_in_flight = 16;
  // For a delivery whose handler threw, or that was dropped without an answer.
  std::chrono::milliseconds retry_delay{1000};

  std::function<void(const Delivery&)> on_delivery;
  // Events that will never come, as when retention has overtaken the queue. Logged by default.
  std::function<void(const Gap&)> on_gap;
  // What `on_delivery` threw, a refused answer, or why a connection failed. The worker goes on,
  // except after spillway.error.no_such_queue: the queue was deleted. Logged by default.
  std::function<void(std::exception_ptr)> on_error;

  // As in FollowerOptions.
  std::chrono::milliseconds first_pause{100};
  std::chrono::milliseconds longest_pause{5000};
  ClientOptions client;
};

// Joins a queue, which it creates if need be, and connects and joins again after any failure.
class QueueWorker {
 public:
  using Connect = std::function<Client(ClientOptions)>;

  // Neither waits for a connection. They throw Error without `stream`, `queue` or `on_delivery`.
  QueueWorker(std::string url, QueueWorkerOptions options);
  QueueWorker(Connect connect, QueueWorkerOptions options);
  QueueWorker(QueueWorker&&) noexcept;
  QueueWorker& operator=(QueueWorker&&) noexcept;
  // Stops.
  ~QueueWorker();

  // No handler starts after it returns. Outside a handler it waits for the one that is running,
  // and then hands back the unfinished deliveries, which makes none of them a dead letter.
  void stop() noexcept;

 private:
  class Impl;
  std::shared_ptr<Impl> impl_;
};

struct DeadLetter {
  StoredEvent event;
  std::uint64_t attempts = 0;
  bool corrupt = false;  // it failed its checksum, so `event` has only a sequence
  // Likewise if it does not fit a Value or this session. In the second case `attempts` is zero.
  bool unrepresentable = false;
};

// It uses the client's session, and may outlive the client. A method waits for the router's answer,
// and throws Error if that is a refusal or the session has ended.
class Queue {
 public:
  Queue(Client& client, std::string stream, std::string queue);

  QueueStats stats() const;
  // By sequence. It may return fewer than `limit`; only an empty list means the end.
  std::vector<DeadLetter> dead_letters(std::uint64_t after = 0, std::size_t limit = 1000) const;
  // Gives a dead letter fresh attempts, or drops it. Both return whether it was one.
  bool requeue(std::uint64_t sequence) const;
  bool discard(std::uint64_t sequence) const;
  // Deletes the queue and its position, and stops its workers. Returns whether it existed.
  bool remove() const;

 private:
  std::weak_ptr<Client::Impl> session_;
  std::string stream_;
  std::string queue_;
};

}  // namespace spillway
