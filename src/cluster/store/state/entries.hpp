// The entries of the store log. They are a stored format: add only to the end of StoreEntry. Any
// thread may hold them.
#pragma once

#include <map>

#include "cluster/store/state/queue_state.hpp"

namespace spillway::cluster::jetstore {
namespace entry {

// Changes nothing. Once it is applied, the state includes all that was acknowledged before it.
struct Barrier {
  static auto fields() { return std::tie(); }
};

// A member uses this definition of a stream.
struct Declare {
  enum class Claim : std::uint8_t {
    starting,  // accepted unless another member uses a different definition
    reloaded,  // replaces the retention for all members
    rejoined,  // keeps the cluster's definition
  };

  MemberId member{};
  Claim claim = Claim::starting;
  std::string stream;
  StreamDefinition definition;

  auto fields() { return std::tie(member, claim, stream, definition); }
};

// Retention has expired the events before `first`, though NATS may still hold them.
struct Trim {
  std::string stream;
  Sequence first = 0;

  auto fields() { return std::tie(stream, first); }
};

// Releases the leases, schedules and declarations of a member that is gone.
struct Release {
  MemberId member{};

  auto fields() { return std::tie(member); }
};

// The leader's wall clock has jumped.
struct Shift {
  std::uint64_t term = 0;
  Time::duration jump{};

  auto fields() { return std::tie(term, jump); }
};

struct OpenQueue {
  QueueName name;
  QueueSettings settings;
  SequenceRange retained;  // the queue starts at its first event

  auto fields() { return std::tie(name, settings, retained); }
};

struct DeleteQueue {
  QueueName name;

  auto fields() { return std::tie(name); }
};

// A barrier that also brings a queue up to date with retention.
struct Inspect {
  QueueName name;
  SequenceRange retained;

  auto fields() { return std::tie(name, retained); }
};

struct Fetch {
  QueueName name;
  std::uint64_t queue = 0;  // the queue's id, or zero for any queue of that name
  MemberId member{};
  FetchId id{};
  std::uint64_t count = 0;
  Time now;
  SequenceRange retained;

  auto fields() { return std::tie(name, queue, member, id, count, now, retained); }
};

struct UndoFetch {
  QueueName name;
  FetchId id{};

  auto fields() { return std::tie(name, id); }
};

struct Settle {
  QueueName name;
  std::uint64_t queue = 0;  // as in Fetch
  MemberId member{};
  std::vector<Settlement> settlements;

  auto fields() { return std::tie(name, queue, member, settlements); }
};

struct SettleDead {
  QueueName name;
  Sequence sequence = 0;
  bool requeue = false;
  SequenceRange retained;

  auto fields() { return std::tie(name, sequence, requeue, retained); }
};

struct PutSchedule {
  Schedule schedule;
  std::optional<std::string> only_if_topic;
  Time now;

  auto fields() { return std::tie(schedule, only_if_topic, now); }
};

struct CancelSchedule {
  ScheduleName name;

  auto fields() { return std::tie(name); }
};

struct TakeDue {
  MemberId member{};
  std::uint64_t term = 0;
  std::vector<PublicationId> fired;
  BatchLimit limit;
  Time now;

  auto fields() { return std::tie(member, term, fired, limit, now); }
};

struct BeginImport {
  std::string source;  // a digest of the database
  std::map<std::string, Sequence> offsets;

  auto fields() { return std::tie(source, offsets); }
};

struct FinishImport {
  std::string source;
  std::string snapshot;  // a StoreState with the queues and the schedules

  auto fields() { return std::tie(source, snapshot); }
};

// NATS has lost the stream's events after `kept`, and reuses their sequences. The first release
// cannot read this entry, so it is written only where the state would otherwise skip events.
struct Rewind {
  std::string stream;
  Sequence kept = 0;

  auto fields() { return std::tie(stream, kept); }
};

// The entries from here on have format 2.

// Every member can read format 2, so it is written from now on. A node that cannot read it stops at
// this entry, before it uses anything of that format.
struct Upgrade {
  static auto fields() { return std::tie(); }
};

struct OpenFilteredQueue {
  OpenQueue open;
  TopicFilter filter;

  auto fields() { return std::tie(open, filter); }
};

// The state has no events, so the fetching node finds those that pass the queue's filter.
struct FetchFiltered {
  Fetch fetch;
  Selection selection;

  auto fields() { return std::tie(fetch, selection); }
};

}  // namespace entry

using StoreEntry =
    std::variant<entry::Barrier, entry::Declare, entry::Trim, entry::Release, entry::Shift,
                 entry::OpenQueue, entry::DeleteQueue, entry::Inspect, entry::Fetch,
                 entry::UndoFetch, entry::Settle, entry::SettleDead, entry::PutSchedule,
                 entry::CancelSchedule, entry::TakeDue, entry::BeginImport, entry::FinishImport,
                 entry::Rewind, entry::Upgrade, entry::OpenFilteredQueue, entry::FetchFiltered>;

// The first format that has this entry.
inline std::uint64_t format_needed_for(const StoreEntry& entry) {
  return entry.index() < StoreEntry(entry::Upgrade{}).index() ? kFirstFormat : kFormat;
}

}  // namespace spillway::cluster::jetstore
