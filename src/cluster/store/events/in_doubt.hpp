// Finds out which in-doubt appends, those that got no reply, NATS has stored. Owned by the realm's
// thread.
//
// It only reads. Probing with a message that NATS must refuse would be quicker, but from 2.10 on a
// refused message's id stays reserved, and refusals can make a restarted replica lose count.
#pragma once

#include <map>
#include <set>

#include "cluster/store/events/jetstream_stream.hpp"

namespace spillway::cluster::jetstore {

struct InDoubtAppends {
  std::uint64_t after = 0;  // a sequence that was stored before any of the appends was sent
  std::set<std::string> ids;
  std::set<std::string> subjects;  // filters that cover their subjects
};

// The sequences of the appends that are stored, by message id.
using StoredAppends = std::map<std::string, std::uint64_t>;

// Makes a single attempt.
void resolve_in_doubt(JetStreamStream& storage, InDoubtAppends appends,
                      Callback<StoredAppends> callback);

}  // namespace spillway::cluster::jetstore
