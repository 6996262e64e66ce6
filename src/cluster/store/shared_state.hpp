// All that the nodes agree on through the store's log: the streams' definitions, the queues and the
// schedules. It depends on the entries alone, and belongs to the realm's thread.
#pragma once

#include "cluster/store/entries.hpp"
#include "cluster/store/schedule_state.hpp"

namespace spillway::cluster::jetstore {

// What an entry tells its proposer that the state after it does not.
using Verdict = std::variant<std::monostate, bool, Granted, Expected<Scheduled>>;

struct StreamState {
  std::optional<Definition> definition;
  std::set<MemberId> members;  // that run with it
  Sequence offset = 0;         // an event's sequence less its message's: an import sets it
  Sequence first = 1;          // no earlier event is held

  auto fields() { return std::tie(definition, members, offset, first); }

  bool has_others_than(MemberId member) const { return members.size() > members.count(member); }
  bool accepts(const entry::Declare& declared) const;
};

struct SharedState {
  static Expected<SharedState> from(std::string_view snapshot);

  auto fields() {
    return std::tie(streams, queues, queues_made, schedules, imported_from, importing);
  }
  std::uint64_t checksum() const;

  Verdict apply(Entry entry);

  const StreamState& stream(const std::string& name) const;
  // Null unless it is there and, where `id` is not zero, has that id.
  const QueueState* queue(const QueueName& name, std::uint64_t id = 0) const;
  // The members that hold anything.
  std::set<MemberId> holders() const;
  // Whether it has neither queues nor schedules, and no import has begun.
  bool is_unused() const;

  std::map<std::string, StreamState> streams;
  std::map<QueueName, QueueState> queues;
  std::uint64_t queues_made = 0;
  ScheduleState schedules;
  std::string imported_from;
  bool importing = false;
};

}  // namespace spillway::cluster::jetstore
