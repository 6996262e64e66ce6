// The argument and result types of the Store interface, for streams, queues and schedules.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "wamp/match/uri.hpp"
#include "wamp/messages/ids.hpp"
#include "wamp/messages/payload.hpp"

namespace spillway::store {

using Sequence = std::uint64_t;  // starts at 1, has no gaps, and is never reused
using Time = std::chrono::sys_time<std::chrono::microseconds>;

inline constexpr std::chrono::minutes kKeyWindow{2};     // how long an append's key is kept
inline constexpr std::chrono::minutes kFiredWindow{10};  // likewise for a fired schedule's key
inline constexpr std::uint64_t kMaxQueues = 1024;        // per stream

// Streams

struct Event {
  Sequence sequence = 0;  // assigned by the store
  PublicationId publication{};
  Time time;
  std::string topic;
  wamp::OwnedPayload payload;
  std::string attributes;  // opaque to the store
  // The stored bytes failed their checksum. Only `sequence` is set, and nothing may be delivered.
  bool is_corrupt = false;

  // The size that counts against `max_bytes`.
  std::size_t size() const { return topic.size() + payload.size() + attributes.size(); }
};

// Selects a stream's events by topic, as a subscription does.
struct TopicFilter {
  std::string topic;
  wamp::Match match = wamp::Match::exact;

  bool matches(std::string_view uri) const { return wamp::matches(match, topic, uri); }
  bool operator==(const TopicFilter&) const = default;
};

// The oldest events are removed first. The newest is kept even if it alone exceeds `max_bytes`.
struct Retention {
  std::optional<std::chrono::milliseconds> max_age;
  std::optional<std::uint64_t> max_bytes;
  std::optional<std::uint64_t> max_events;

  bool operator==(const Retention&) const = default;
};

// A stream's configuration. All nodes that share a store must agree on it.
struct StreamDefinition {
  std::string topic;
  wamp::Match match = wamp::Match::exact;
  Retention retention;

  bool operator==(const StreamDefinition&) const = default;
};

// Both ends are inclusive. The range is empty if `first` is above `last`.
struct SequenceRange {
  Sequence first = 1;
  Sequence last = 0;
};

// The conditions of an append. The key is checked first, so that retrying a successful append gives
// `duplicate` and not `conflict`.
struct AppendConditions {
  std::optional<std::string> key;
  std::optional<Sequence> expected_last;
  // A cluster's store calls this before each attempt, and fails the append if it returns false.
  std::function<bool()> lease_check;
};

struct AppendResult {
  enum class Outcome : std::uint8_t { stored, duplicate, conflict };

  Outcome outcome = Outcome::stored;
  Sequence sequence = 0;  // by outcome: the new event's, the earlier copy's, or the last
};

// Limits one batch. The last item may exceed `bytes`.
struct BatchLimit {
  std::size_t count = 0;
  std::size_t bytes = std::size_t{1} << 20;
};

struct Query {
  SequenceRange range{1, kMaxId};
  BatchLimit limit;
  bool reverse = false;
  std::optional<TopicFilter> filter;
};

struct Page {
  // A corrupt event is included unless the store knows that the filter leaves it out.
  std::vector<Event> events;
  SequenceRange retained;  // all that the stream still has
  // Set if a search with a filter used up its share of work before the limit or the end of the
  // range. It is the last sequence that was looked at, and the caller goes on beyond it.
  std::optional<Sequence> stopped_at;
};

struct LocateResult {
  std::optional<Sequence> sequence;
  Time time;
  SequenceRange retained;
};

// Queues

struct QueueName {
  std::string stream;
  std::string queue;

  bool operator<(const QueueName& other) const {
    return stream != other.stream ? stream < other.stream : queue < other.queue;
  }
};

struct QueueSettings {
  std::chrono::milliseconds ack_timeout{30'000};
  std::uint64_t max_attempts = 5;
  std::optional<TopicFilter> filter;
  Sequence after = 0;  // or kNow
};

// As the place where a queue starts: the stream's last event at that moment.
inline constexpr Sequence kNow = ~Sequence{0};

struct Lease {
  Event event;
  std::uint64_t attempt = 0;
};

struct FetchResult {
  std::vector<Lease> leases;
  std::uint64_t missed = 0;  // unfinished events lost to retention since the last fetch
  std::optional<Time> next;  // when more is due; unset if only an append or settlement adds any
};

// Ends a lease. Leases do not expire in a store: the queue that delivers them times them out.
struct Settlement {
  enum class Kind : std::uint8_t {
    finish,
    retry,        // at `due` if set, else immediately; dead if that was the last attempt
    release,      // redelivered immediately, and never dead
    unsent,       // like release, and the attempt does not count
    dead_letter,  // dead immediately
  };

  Sequence sequence = 0;
  Kind kind = Kind::finish;
  Time due;
};

struct QueueStats {
  std::uint64_t pending = 0;
  std::uint64_t leased = 0;
  std::uint64_t dead = 0;
};

// Schedules

struct Schedule {
  PublicationId id{};
  std::uint64_t revision = 0;  // assigned by the store; changes with each replacement
  std::optional<std::string> key;
  Time due;
  bool is_delay = false;  // if so, `due` is shifted when the wall clock jumps
  std::string topic;
  wamp::OwnedPayload payload;
};

// Selects a pending schedule. Every field that is set must match, and `id` or `key` must be set.
struct ScheduleName {
  std::optional<PublicationId> id;
  std::optional<std::string> key;
  std::optional<std::uint64_t> revision;
};

struct ScheduleResult {
  PublicationId id{};
  std::optional<std::string> other_topic;  // set if only_if_topic prevented a replacement
};

struct DueSchedules {
  std::vector<Schedule> schedules;
  std::optional<Time> next;
};

}  // namespace spillway::store
