// The statistics that an outbox reports about its backlog.
#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <optional>
#include <spillway/slow_client.hpp>
#include <string_view>

namespace spillway::policy {

// The limit or fault that a backlog hit.
enum class LimitKind : std::uint8_t {
  max_events,
  max_bytes,
  max_age,
  memory,
  disk_budget,
  disk_error,
  disk_stalled,
};

enum class BacklogCause : std::uint8_t { none, burst, transport };

constexpr std::string_view name_of(LimitKind limit) {
  return std::array<std::string_view, 7>{"max_events",  "max_bytes",  "max_age",     "memory",
                                         "disk_budget", "disk_error", "disk_stalled"}
      [static_cast<std::size_t>(limit)];
}

constexpr std::string_view name_of(BacklogCause cause) {
  return std::array<std::string_view, 3>{"none", "burst",
                                         "transport"}[static_cast<std::size_t>(cause)];
}

// The events that were written, and that no checkpoint has confirmed.
struct Unconfirmed {
  std::uint64_t events = 0;
  std::chrono::milliseconds age{0};  // of the oldest
};

// What a session has sent to the router.
struct Received {
  std::uint64_t messages = 0;
  std::uint64_t bytes = 0;
  std::uint64_t per_second = 0;  // messages, lately
};

// The counts are of events, and enqueued = sent + queued_events + dropped. The bytes include
// replies.
struct BacklogReport {
  // Adds a queue that feeds this one. What that has sent on is counted here already.
  void add_waiting(const BacklogReport& queue) {
    enqueued += queue.undelivered();
    queued_events += queue.queued_events;
    dropped += queue.dropped;
    queued_bytes += queue.queued_bytes;
    spilled_bytes += queue.spilled_bytes;
    oldest = std::max(oldest, queue.oldest);
    cause = std::max(cause, queue.cause);
  }

  // What `dropped` comes to if the backlog is discarded.
  std::uint64_t undelivered() const { return dropped + queued_events; }

  std::uint64_t enqueued = 0;
  std::uint64_t sent = 0;
  std::uint64_t queued_events = 0;
  std::uint64_t dropped = 0;
  std::uint64_t queued_bytes = 0;
  std::uint64_t spilled_bytes = 0;
  std::chrono::milliseconds oldest{0};
  BacklogCause cause = BacklogCause::none;
  Policy policy = Policy::notify;
  // The realm adds these two: see realm::Session.
  std::uint64_t times_throttled = 0;
  std::chrono::milliseconds rate_limited{0};
  // The connection adds the rest.
  std::optional<Unconfirmed> unconfirmed;  // empty without checkpoints
  bool is_stalled = false;                 // see ConfirmationTracker
  bool is_rate_limited = false;            // lately
  Received received;
};

}  // namespace spillway::policy
