// Ends a connection with its last message. For the connection's thread.
#pragma once

#include <cstdint>

#include "policy/peer.hpp"
#include "transports/transport.hpp"

namespace spillway::router {

// `dropped` is how many events the session has lost in all, which its client is told.
void close_with(transports::Transport& transport, const policy::Farewell& farewell,
                std::uint64_t dropped = 0);

}  // namespace spillway::router
