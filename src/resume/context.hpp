// What the parts of one realm's resuming share. Owned by the realm's thread.
#pragma once

#include <array>
#include <functional>

#include "policy/outbox.hpp"
#include "realm/realm.hpp"
#include "resume/flush_scheduler.hpp"
#include "resume/frame_parser.hpp"
#include "resume/memory_account.hpp"
#include "resume/settings.hpp"
#include "wamp/messages/serializer.hpp"

namespace spillway::resume {

// What the router that hosts the realm provides.
struct Environment {
  realm::Realm& realm;
  policy::OutboxContext& outboxes;  // of the realm's thread
  policy::BacklogTotals& totals;
  // Runs a task on the realm's thread, after this loop turn. Any thread may call it.
  std::function<void(std::function<void()>)> post;

  Timers& timers() const { return realm.timers(); }
};

struct Context : Environment {
  Context(Environment environment, Settings initial)
      : Environment(std::move(environment)), settings(std::move(initial)) {}

  // All parked sessions of one serializer share a peer, which keeps them small.
  policy::Peer& parked_peer(Serializer serializer) { return peers_.at(wamp::index_of(serializer)); }

  Settings settings;
  MemoryAccount memory{outboxes.budget};
  FrameParser parser;
  FlushScheduler flushes{timers()};

 private:
  static policy::NullPeer peer_for(std::size_t index) {
    return policy::NullPeer(
        {.transport = realm::kParkedTransport, .serializer = wamp::kSerializers.at(index)});
  }

  std::array<policy::NullPeer, wamp::kSerializers.size()> peers_{peer_for(0), peer_for(1),
                                                                 peer_for(2)};
};

}  // namespace spillway::resume
