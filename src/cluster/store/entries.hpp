// The entries of the store's log. They are a stored format: add only to the end of Entry. Any
// thread may hold them.
#pragma once

#include <map>

#include "cluster/store/queue_state.hpp"

namespace spillway::cluster::jetstore {
namespace entry {

// Changes nothing. Whoever sees it applied has seen all that was acknowledged before it.
struct Barrier {
  static auto fields() { return std::tie(); }
};

// A member runs with this definition of a stream.
struct Declare {
  enum class Claim : std::uint8_t {
    starting,  // it holds unless another member runs with another one
    reloaded,  // it replaces the retention for all
    rejoined,  // the cluster's holds
  };

  MemberId member{};
  Claim claim = Claim::starting;
  std::string stream;
  Definition definition;

  auto fields() { return std::tie(member, claim, stream, definition); }
};

// Retention has taken the events before `first`, though NATS may still have them.
struct Trim {
  std::string stream;
  Sequence first = 0;

  auto fields() { return std::tie(stream, first); }
};

// The member is gone.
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
  Span held;

  auto fields() { return std::tie(name, settings, held); }
};

struct DeleteQueue {
  QueueName name;

  auto fields() { return std::tie(name); }
};

// A barrier that also brings a queue up to date with retention.
struct Inspect {
  QueueName name;
  Span held;

  auto fields() { return std::tie(name, held); }
};

struct Fetch {
  QueueName name;
  std::uint64_t queue = 0;  // its id, or zero for whichever has the name
  MemberId member{};
  FetchId id{};
  std::uint64_t count = 0;
  Time now;
  Span held;

  auto fields() { return std::tie(name, queue, member, id, count, now, held); }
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
  Span held;

  auto fields() { return std::tie(name, sequence, requeue, held); }
};

struct PutSchedule {
  Schedule schedule;
  std::optional<std::string> only_over;
  Time now;

  auto fields() { return std::tie(schedule, only_over, now); }
};

struct CancelSchedule {
  ScheduleName name;

  auto fields() { return std::tie(name); }
};

struct TakeDue {
  MemberId member{};
  std::uint64_t term = 0;
  std::vector<PublicationId> fired;
  Portion most;
  Time now;

  auto fields() { return std::tie(member, term, fired, most, now); }
};

struct BeginImport {
  std::string source;  // a digest of the database
  std::map<std::string, Sequence> offsets;

  auto fields() { return std::tie(source, offsets); }
};

struct FinishImport {
  std::string source;
  std::string snapshot;  // of a state with the queues and the schedules

  auto fields() { return std::tie(source, snapshot); }
};

}  // namespace entry

using Entry =
    std::variant<entry::Barrier, entry::Declare, entry::Trim, entry::Release, entry::Shift,
                 entry::OpenQueue, entry::DeleteQueue, entry::Inspect, entry::Fetch,
                 entry::UndoFetch, entry::Settle, entry::SettleDead, entry::PutSchedule,
                 entry::CancelSchedule, entry::TakeDue, entry::BeginImport, entry::FinishImport>;

}  // namespace spillway::cluster::jetstore
