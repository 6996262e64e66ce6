// Makes a Client of a channel. Any thread may call it.
#pragma once

#include <memory>
#include <spillway/client.hpp>

#include "transports/channel.hpp"

namespace spillway::client {

// Sends HELLO and waits for WELCOME, or throws Error. With `send_policy`, options.slow_client goes
// to the router as authextra.slow_client; a router in this process applies it by itself. Only
// then does the client log in, too.
Client connect(std::unique_ptr<transports::Channel> channel, ClientOptions options,
               bool send_policy);

}  // namespace spillway::client
