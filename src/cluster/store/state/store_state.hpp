// The state that the store log replicates: stream definitions, queues and schedules. It depends
// only on the entries, and belongs to the realm's thread.
#pragma once

#include "cluster/store/state/entries.hpp"
#include "cluster/store/state/schedule_state.hpp"

namespace spillway::cluster::jetstore {

// The result of applying an entry, for its proposer, where the state does not show it.
using ApplyResult = std::variant<std::monostate, bool, Granted, Expected<ScheduleResult>>;

struct StreamState {
  std::optional<StreamDefinition> definition;
  std::set<MemberId> members;  // those that have declared it
  Sequence offset = 0;         // event sequence minus JetStream sequence, set by an import
  Sequence first = 1;          // earlier events have expired

  auto fields() { return std::tie(definition, members, offset, first); }

  bool has_others_than(MemberId member) const { return members.size() > members.count(member); }
  bool accepts(const entry::Declare& declared) const;
};

struct StoreState {
  static Expected<StoreState> from(std::string_view snapshot);
  std::string snapshot() const;

  // Those of format 1.
  auto fields() {
    return std::tie(streams, queues, queues_made, schedules, imported_from, importing);
  }
  std::uint64_t checksum() const;

  ApplyResult apply(StoreEntry entry);

  const StreamState& stream(const std::string& name) const;
  // Null unless the queue exists and, if `id` is nonzero, has that id.
  const QueueState* queue(const QueueName& name, std::uint64_t id = 0) const;
  std::vector<std::string> queue_names(const std::string& stream) const;
  // The highest sequence of that stream that a queue's cursor or retention has reached.
  Sequence reached_in(const std::string& name) const;
  // The members that have a lease, a taken schedule or a declaration.
  std::set<MemberId> holders() const;
  // Whether it has neither queues nor schedules, and no import has begun.
  bool is_unused() const;

  std::map<std::string, StreamState> streams;
  std::map<QueueName, QueueState> queues;
  std::uint64_t queues_made = 0;
  ScheduleState schedules;
  std::string imported_from;
  bool importing = false;
  std::uint64_t format = kFirstFormat;  // in which events and snapshots are written
};

}  // namespace spillway::cluster::jetstore
