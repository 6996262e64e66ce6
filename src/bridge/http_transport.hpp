// Makes the PendingConnection that carries an HTTP client to its realm's thread. Attached, it
// becomes a Transport that moves bytes between the socket and a Translator.
#pragma once

#include <memory>

#include "bridge/shared_state.hpp"
#include "transports/http/http_socket.hpp"
#include "transports/transport.hpp"

namespace spillway::bridge {

// `shared` must outlive the connection's use.
std::unique_ptr<transports::PendingConnection> make_pending_connection(
    SharedState& shared, transports::HttpSocket socket);

}  // namespace spillway::bridge
