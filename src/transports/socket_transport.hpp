// The transport of a WebSocket or a raw socket, and the arrival that carries it between threads.
#pragma once

#include <memory>
#include <string>

#include "transports/connection.hpp"
#include "transports/connection_slot.hpp"
#include "transports/liveness.hpp"
#include "transports/transport.hpp"

namespace spillway::transports {

// A connection just after its first message. It belongs to no thread.
struct Newcomer {
  ConnectionSlot slot;
  Connection connection;
  policy::PeerInfo info;
  Liveness::Settings pings;
  std::string first_message;
  std::string unparsed;  // what was read behind that message
};

std::unique_ptr<Arrival> make_arrival(Newcomer newcomer);

}  // namespace spillway::transports
