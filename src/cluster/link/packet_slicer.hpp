// Hands on a link's incoming packets in slices of time. A window of small events that each have
// many subscribers is seconds of work, during which the thread must still renew the node's lease.
// To the stream, the wait is a delay on the network: it acknowledges and grants only what it has
// been handed, which bounds what waits here. Owned by the realm's thread.
#pragma once

#include <deque>
#include <functional>
#include <string>

#include "base/timers.hpp"
#include "cluster/link/reliable_stream.hpp"

namespace spillway::cluster {

class PacketSlicer {
 public:
  // The handler may get a packet as several smaller ones.
  PacketSlicer(Timers& timers, std::function<void(const Packet&)> handler)
      : timers_(timers), handler_(std::move(handler)), next_slice_(timers, [this] { resume(); }) {}

  void receive(Packet packet);

 private:
  struct WaitingPacket {
    Packet packet;
    std::string data;  // what `packet` has a view of
  };

  // Removes what it hands on from the packet. Returns whether that was all.
  bool hand_on(Packet& packet);
  void resume();

  Timers& timers_;
  const std::function<void(const Packet&)> handler_;
  std::deque<WaitingPacket> waiting_;
  Duration spent_{};  // in this slice
  Timer next_slice_;
};

}  // namespace spillway::cluster
