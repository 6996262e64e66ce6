// Makes the PendingConnection that carries a WebSocket or a raw socket between threads. Attached,
// it becomes a Transport that reads the FramedConnection and calls Handler::on_message.
#pragma once

#include <memory>
#include <string>

#include "transports/connection_slot.hpp"
#include "transports/framed_connection.hpp"
#include "transports/keep_alive.hpp"
#include "transports/transport.hpp"

namespace spillway::transports {

// A socket's state just after its first message. No thread owns it yet.
struct AcceptedSocket {
  ConnectionSlot slot;
  FramedConnection connection;
  policy::PeerInfo info;
  KeepAlive::Settings pings;
  bool answers_pings = true;
  std::string first_message;
  std::string unparsed;  // bytes read after the first message
};

std::unique_ptr<PendingConnection> make_pending_connection(AcceptedSocket accepted);

}  // namespace spillway::transports
