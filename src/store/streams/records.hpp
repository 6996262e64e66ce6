// The values that go into a store of streams, queues and schedules, and that come out of it.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "wamp/ids.hpp"
#include "wamp/payload.hpp"
#include "wamp/uri.hpp"

namespace spillway::store::streams {

using Sequence = std::uint64_t;  // from 1, without holes, and never used twice
using Time = std::chrono::sys_time<std::chrono::microseconds>;

inline constexpr std::chrono::minutes kKeyWindow{2};     // in which an append's key is remembered
inline constexpr std::chrono::minutes kFiredWindow{10};  // the same for a schedule that has fired
inline constexpr std::uint64_t kMaxQueues = 1024;        // of one stream

inline std::size_t size_of(const wamp::OwnedPayload& payload) {
  return payload.view().args.size() + payload.view().kwargs.size();
}

// Streams

struct Event {
  Sequence sequence = 0;  // given by the store
  PublicationId publication{};
  Time time;
  std::string topic;
  wamp::OwnedPayload payload;
  std::string attributes;  // bytes that mean nothing to the store

  // What it counts for against `max_bytes`.
  std::size_t size() const { return topic.size() + size_of(payload) + attributes.size(); }
};

// The oldest events go first. The newest is kept even if it alone is past `max_bytes`.
struct Retention {
  std::optional<std::chrono::milliseconds> max_age;
  std::optional<std::uint64_t> max_bytes;
  std::optional<std::uint64_t> max_events;

  bool operator==(const Retention&) const = default;
};

// What the configuration says of a stream. All who share a store must agree on it.
struct Definition {
  std::string topic;
  wamp::Match match = wamp::Match::exact;
  Retention retention;

  bool operator==(const Definition&) const = default;
};

// Both ends count. It is empty where `first` is past `last`.
struct Span {
  Sequence first = 1;
  Sequence last = 0;
};

// The key is looked at first, so that repeating an append that worked is not a conflict.
struct Conditions {
  std::optional<std::string> key;
  std::optional<Sequence> expected_last;
  // A cluster's store asks before each attempt, and fails the append once it is false.
  std::function<bool()> tenure;
};

struct Appended {
  enum class Outcome : std::uint8_t { stored, duplicate, conflict };

  Outcome outcome = Outcome::stored;
  Sequence sequence = 0;  // of the event, of its earlier copy, or of the stream's last
};

// The most to take at once. The last item may go past `bytes`.
struct Portion {
  std::size_t count = 0;
  std::size_t bytes = std::size_t{1} << 20;
};

struct Query {
  Span span{1, kMaxId};
  Portion most;
  bool reverse = false;
};

struct Page {
  std::vector<Event> events;
  Span held;  // by the stream
};

struct Located {
  std::optional<Sequence> sequence;
  Time time;
  Span held;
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
};

struct Lease {
  Event event;
  std::uint64_t attempt = 0;
};

struct Fetched {
  std::vector<Lease> leases;
  std::uint64_t missed = 0;  // unfinished events that retention took since the last fetch
  std::optional<Time> next;  // when there is more, unless only an append or a settlement brings it
};

// Ends or renews a lease.
struct Settlement {
  enum class Kind : std::uint8_t {
    finish,
    retry,    // at `due` if that is set, else at once; dead if that was the last attempt
    release,  // again at once, and never dead
    unsent,   // as release, and the attempt does not count
    bury,     // dead at once
    touch,    // for a back end whose leases run out by themselves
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
  std::uint64_t revision = 0;  // given by the store, and new with each replacement
  std::optional<std::string> key;
  Time due;
  bool is_delay = false;  // it moves with a jump of the wall clock
  std::string topic;
  wamp::OwnedPayload payload;
};

// A pending schedule must match all that is given, which includes an id or a key.
struct ScheduleName {
  std::optional<PublicationId> id;
  std::optional<std::string> key;
  std::optional<std::uint64_t> revision;
};

struct Scheduled {
  PublicationId id{};
  std::optional<std::string> other_topic;  // of the schedule that was therefore not replaced
};

struct DueSchedules {
  std::vector<Schedule> schedules;
  std::optional<Time> next;
};

}  // namespace spillway::store::streams
