// Finds an event by its publication id. Owned by the realm's thread.
#pragma once

#include "cluster/store/events/jetstream_stream.hpp"

namespace spillway::cluster::jetstore {

// Scans the events with the same subject, in several ranges at once, starting from the newest.
void search(JetStreamStream& storage, PublicationId publication, SequenceRange retained,
            Callback<LocateResult> callback);

}  // namespace spillway::cluster::jetstore
