// What a realm remembers of its sessions. Times are milliseconds since 1970.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "policy/backlog_report.hpp"
#include "wamp/messages/ids.hpp"

namespace spillway::realm {

// The reasons for an end that no GOODBYE or ABORT of the router's has announced.
namespace end_reason {
inline constexpr std::string_view kConnectionLost = "connection_lost";
inline constexpr std::string_view kClientAborted = "client_aborted";
inline constexpr std::string_view kHttpEnded = "http_ended";
// These two come from another node than the session's own, which alone knows better.
inline constexpr std::string_view kNodeLost = "node_lost";
inline constexpr std::string_view kUnknown = "unknown";
}  // namespace end_reason

// Whose record it is.
struct SessionLabel {
  SessionId session{};
  std::string authid;
  std::string authrole;
  std::string peer;
  std::string node;  // empty without a cluster
  bool is_anonymous = false;
};

struct SessionTraffic {
  std::uint64_t received = 0;
  std::uint64_t received_bytes = 0;
  std::uint64_t sent = 0;
  std::uint64_t dropped = 0;
  std::optional<std::uint64_t> unconfirmed;
};

struct EndedSession {
  SessionLabel who;
  std::optional<std::uint64_t> joined_ms;
  std::uint64_t ended_ms = 0;
  std::string reason;
  std::string message;
  bool parked = false;
  std::optional<SessionTraffic> traffic;
  // Only the session's own node has these, which it needs when the traffic is reported.
  std::uint64_t dropped_in_queue = 0;
  std::uint64_t last_episode = 0;

  bool is_second_hand() const {
    return !traffic && (reason == end_reason::kNodeLost || reason == end_reason::kUnknown);
  }
};

// A time for which a session was slow or stalled.
struct SlowEpisode {
  // The values are part of the format of a cluster's links.
  enum class Outcome : std::uint8_t { open, recovered, evicted, left, parked };

  SessionLabel who;
  std::uint64_t id = 0;
  std::uint64_t began_ms = 0;
  std::uint64_t ended_ms = 0;              // zero while it is open
  std::optional<policy::LimitKind> limit;  // empty if only a checkpoint has gone unanswered
  policy::BacklogCause cause = policy::BacklogCause::transport;
  Outcome outcome = Outcome::open;
  // The episode's if the session recovered, and else the session's. Only its own node can tell.
  std::optional<std::uint64_t> dropped;
};

}  // namespace spillway::realm
