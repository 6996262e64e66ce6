// Encodes and sends a session's final GOODBYE or ABORT. Called on the connection's thread.
#pragma once

#include <cstdint>

#include "policy/peer.hpp"
#include "transports/transport.hpp"

namespace spillway::router {

// `dropped` is the total of events that the session lost, and is sent in the message's details.
void close_with(transports::Transport& transport, const policy::CloseRequest& close_request,
                std::uint64_t dropped = 0);

// Sends the message but leaves the connection open. Returns false if the transport has no room yet.
bool try_write(transports::Transport& transport, const policy::CloseRequest& close_request,
               std::uint64_t dropped);

}  // namespace spillway::router
