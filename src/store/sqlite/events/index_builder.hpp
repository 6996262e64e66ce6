// Keeps a stream's topic index and block summaries up with its events. It reads the events back,
// and keeps no state of its own, so a crash or a rollback loses nothing. Called inside a
// transaction, whose caller must save the head.
#pragma once

#include "store/sqlite/events/stream_head.hpp"

namespace spillway::store::sqlite {

// Whether the events up to `stored` complete a block that is not indexed.
inline bool has_unindexed_block(const StreamHead& head, Sequence stored) {
  return stored >= head.indexed[0] + kBlockEvents;
}

// Indexes at most one block of the events up to `stored`, and merges about twice as many entries as
// a block gives rise to. False if there was nothing to do.
bool extend_index(Database& database, StreamHead& head, Sequence stored);

// Deletes up to `limit` chunks of runs that are merged or expired. True if there may be more.
bool prune_index(Database& database, const StreamHead& head, std::uint64_t limit);

}  // namespace spillway::store::sqlite
